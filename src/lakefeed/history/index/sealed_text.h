#pragma once

#include <string>
#include <string_view>

#include <fmt/format.h>

#include "lakefeed/core/hash.h"

// Caches are written without syncing, so their small files begin with a line that vouches for them.
namespace lakefeed::history {

inline std::string Checksum(std::string_view text) {
  return fmt::format("{:016x}", HashBytes(text));
}

inline std::string Sealed(const std::string& body) { return Checksum(body) + "\n" + body; }

/// Empty if the text is damaged.
inline std::string Unsealed(const std::string& text) {
  const size_t line_end = text.find('\n');
  std::string body = text.substr(line_end + 1);
  return text.substr(0, line_end) == Checksum(body) ? body : "";
}

}  // namespace lakefeed::history
