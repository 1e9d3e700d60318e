#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lakefeed {

/// From the operating system, so forked processes do not repeat each other.
uint64_t RandomWord();
std::string RandomUuid();

/// The canonical text of a UUID's 16 bytes.
std::string UuidText(std::string_view bytes);
std::string RandomUuidBytes();

}  // namespace lakefeed
