#pragma once

#include <fstream>
#include <optional>
#include <string>

namespace lakefeed {

/// At most `max_bytes` from the start of a file, which may be a pipe. Empty, with `errno` set, if
/// it cannot be read: only the caller knows whether its path may be shown.
inline std::optional<std::string> ReadFileStart(const std::string& path, size_t max_bytes) {
  std::string text(max_bytes, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) return std::nullopt;
  return text.substr(0, file.gcount());
}

}  // namespace lakefeed
