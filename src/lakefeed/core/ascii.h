#pragma once

#include <cstdint>
#include <string_view>

#include "lakefeed/core/varint.h"

namespace lakefeed {

inline bool IsAscii(std::string_view text) {
  uint64_t seen = 0;
  if (text.size() < sizeof(seen)) {
    for (const char c : text) seen |= static_cast<uint8_t>(c);
  } else {
    // The last word may overlap the one before.
    const char* last = &text[text.size() - sizeof(seen)];
    for (const char* in = text.begin(); in < last;) seen |= TakeWord(in);
    seen |= TakeWord(last);
  }
  return (seen & 0x8080808080808080ULL) == 0;
}

}  // namespace lakefeed
