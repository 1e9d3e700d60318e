#pragma once

#include <cstdint>
#include <string_view>

#include "lakefeed/core/varint.h"

namespace lakefeed::history {

constexpr uint64_t kUnknownVersion = 0;
constexpr int64_t kNoRow = -1;

/// What is known about one key. In a table without a key, `key` is the content's hash and
/// `version` is the number of such rows.
struct Entry {
  std::string_view key;
  uint64_t version = kUnknownVersion;
  uint64_t hash = 0;
  int64_t row = kNoRow;      ///< Where the row itself can be found.
  std::string_view raw_key;  ///< The key as the source has it, if that is different.
  bool absent = false;       ///< The key has no live row.

  size_t MaxEncodedBytes() const { return 1 + (5 * kMaxVarintBytes) + key.size() + raw_key.size(); }

  char* Encode(char* out) const {
    *out++ = static_cast<char>((hash != 0 ? kHasHash : 0U) | (row != kNoRow ? kHasRow : 0U) |
                               (raw_key.empty() ? 0U : kHasRawKey) | (absent ? kAbsent : 0U));
    out = PutVarint(PutBytes(out, key), version);
    if (hash != 0) out = PutWord(out, hash);
    if (row != kNoRow) out = PutVarint(out, row);
    return raw_key.empty() ? out : PutBytes(out, raw_key);
  }

  const char* Decode(const char* in) {
    const auto flags = static_cast<uint8_t>(*in++);
    key = TakeBytes(in);
    version = TakeVarint(in);
    hash = (flags & kHasHash) != 0 ? TakeWord(in) : 0;
    row = (flags & kHasRow) != 0 ? static_cast<int64_t>(TakeVarint(in)) : kNoRow;
    raw_key = (flags & kHasRawKey) != 0 ? TakeBytes(in) : std::string_view();
    absent = (flags & kAbsent) != 0;
    return in;
  }

 private:
  static constexpr unsigned kHasHash = 1;
  static constexpr unsigned kHasRow = 2;
  static constexpr unsigned kHasRawKey = 4;
  static constexpr unsigned kAbsent = 8;
};

}  // namespace lakefeed::history
