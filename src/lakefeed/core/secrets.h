#pragma once

#include <string>
#include <string_view>

namespace lakefeed {

/// Hides `secret` from every later message of this process. Thread-safe.
void RegisterSecret(std::string_view secret);

/// Replaces whatever is placed like a password in a URL or a connection string by asterisks.
std::string MaskPasswords(std::string text);

/// Does that, and the same to registered secrets.
std::string MaskSecrets(std::string text);

}  // namespace lakefeed
