#pragma once

#include <cstdint>
#include <string>

namespace lakefeed {

/// From the operating system, so forked processes do not repeat each other.
uint64_t RandomWord();
std::string RandomUuid();

}  // namespace lakefeed
