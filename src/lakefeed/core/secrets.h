#pragma once

#include <string>
#include <string_view>

namespace lakefeed {

/// Hides `secret` from every later message of this process. Thread-safe.
void RegisterSecret(std::string_view secret);

/// Replaces registered secrets, and whatever is placed like a password in a URL or a
/// connection string, by asterisks.
std::string MaskSecrets(std::string text);

}  // namespace lakefeed
