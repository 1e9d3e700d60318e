#pragma once

#include <cstddef>
#include <cstring>
#include <string_view>

namespace lakefeed {

constexpr size_t kCopySlack = 64;

/// Copies `bytes` and returns their end. It may read and write kCopySlack bytes beyond: one size
/// for all short values spares a branch that the processor cannot predict.
inline char* CopyWithSlack(char* out, std::string_view bytes) {
  if (bytes.size() <= kCopySlack) {
    std::memcpy(out, bytes.begin(), kCopySlack);
  } else {
    std::memcpy(out, bytes.begin(), bytes.size());
  }
  return out + bytes.size();
}

}  // namespace lakefeed
