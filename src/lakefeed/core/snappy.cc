#include "lakefeed/core/snappy.h"

#include <array>
#include <cstring>
#include <utility>

namespace lakefeed {
namespace {

constexpr size_t kMaxCopy = 64;
constexpr size_t kMaxShortLiteral = 60;
constexpr ptrdiff_t kBlock = 16;
// Three bytes can stand for 64, and nothing is denser.
constexpr size_t kMaxRatio = 22;

/// What the first byte of an element says.
struct Tag {
  uint8_t length = 0;
  uint8_t extra_bytes = 0;   ///< Of a copy's offset, or of a long literal's length.
  uint16_t offset_high = 0;  ///< The bits of the offset that are in the tag.
  uint32_t extra_mask = 0;
};

constexpr std::array<Tag, 256> kTags = [] {
  std::array<Tag, 256> tags;
  for (unsigned byte = 0; byte < tags.size(); ++byte) {
    Tag& tag = tags[byte];
    const unsigned kind = byte & 3U;
    tag.length = kind == 1 ? 4 + ((byte >> 2U) & 7U) : 1 + (byte >> 2U);
    tag.extra_bytes = kind == 3 ? 4 : kind;
    if (kind == 0 && tag.length > kMaxShortLiteral) tag.extra_bytes = tag.length - kMaxShortLiteral;
    if (kind == 1) tag.offset_high = (byte >> 5U) << 8U;
    tag.extra_mask = (uint64_t{1} << (8U * tag.extra_bytes)) - 1;
  }
  return tags;
}();

template <size_t Size>
void CopyBlock(uint8_t* to, const uint8_t* from) {
  std::array<uint8_t, Size> block;
  std::memcpy(block.data(), from, Size);
  std::memcpy(to, block.data(), Size);
}

/// Copies 4 to 8 bytes from 8 back, as ascending numbers do all the time. A wider load would span
/// the two stores just made, and have to wait for both.
void CopyFromLastWord(uint8_t* out, unsigned length) {
  uint32_t low = 0;
  uint32_t high = 0;
  std::memcpy(&low, out - 8, sizeof(low));
  std::memcpy(&high, out - 12 + length, sizeof(high));
  const uint64_t word = low | (uint64_t{high} << (8U * (length - 4U)));
  std::memcpy(out, &word, sizeof(word));
}

std::optional<size_t> TakeSize(std::span<const uint8_t>& packed) {
  size_t size = 0;
  for (unsigned shift = 0; shift < 32 && !packed.empty(); shift += 7) {
    const uint8_t byte = packed.front();
    packed = packed.subspan(1);
    size |= size_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return size <= packed.size() * kMaxRatio ? std::optional(size) : std::nullopt;
  }
  return std::nullopt;
}

struct Cursor {
  const uint8_t* in;
  const uint8_t* in_end;
  uint8_t* out_begin;
  uint8_t* out;
  uint8_t* out_end;
};

/// Takes elements for as long as each is one move of a fixed size, but never the last. Literals and
/// copies alternate at random, so they share one path without a branch.
void TakeShortElements(Cursor& cursor) {
  const uint8_t* in = cursor.in;
  uint8_t* out = cursor.out;
  const uint8_t* const in_end = cursor.in_end;
  const uint8_t* const out_begin = cursor.out_begin;
  const uint8_t* const out_end = cursor.out_end;
  while (in_end - in > 1 + (2 * kBlock) && out < out_end) {
    const size_t byte = *in;
    const size_t kind = byte & 3U;
    const Tag tag = kTags[byte];
    uint32_t extra = 0;
    std::memcpy(&extra, in + 1, sizeof(extra));
    const size_t offset = (extra & tag.extra_mask) | tag.offset_high;
    const size_t literal = kind == 0 ? ~size_t{0} : 0;
    if (tag.length > 2 * kBlock || kind == 3 || (offset | literal) < tag.length ||
        std::cmp_greater(offset, static_cast<size_t>(out - out_begin))) {
      break;
    }
    if (offset == sizeof(uint64_t) && kind == 1) {
      CopyFromLastWord(out, tag.length);
      out += tag.length;
      in += 2;
      continue;
    }
    const std::array<const uint8_t*, 2> sources = {out - offset, in + 1};
    CopyBlock<2 * kBlock>(out, sources[literal & 1U]);
    out += tag.length;
    in += 1 + kind + (((byte >> 2U) + 1) & literal);
  }
  cursor.in = in;
  cursor.out = out;
}

/// Copies from `offset` bytes back. What is shorter than `length` repeats.
void Repeat(uint8_t* out, ptrdiff_t offset, ptrdiff_t length) {
  const uint8_t* const from = out - offset;
  for (ptrdiff_t done = 0; done < length; done += offset + done) {
    if (offset + done <= kBlock) {
      CopyBlock<kBlock>(out + done, from);
    } else {
      CopyBlock<kMaxCopy>(out + done, from);
    }
  }
}

bool TakeAnyElement(Cursor& at) {
  const uint8_t byte = *at.in++;
  const Tag tag = kTags[byte];
  if (at.in_end - at.in < tag.extra_bytes) return false;
  size_t extra = 0;
  for (unsigned i = 0; i < tag.extra_bytes; ++i) extra |= size_t{*at.in++} << (8 * i);
  const bool literal = (byte & 3U) == 0;
  const auto length =
      static_cast<ptrdiff_t>(literal && tag.extra_bytes > 0 ? extra + 1 : tag.length);
  if (length > at.out_end - at.out) return false;
  if (literal) {
    if (length > at.in_end - at.in) return false;
    std::memcpy(at.out, at.in, length);
    at.in += length;
  } else {
    const auto offset = static_cast<ptrdiff_t>(extra | tag.offset_high);
    if (offset == 0 || offset > at.out - at.out_begin) return false;
    Repeat(at.out, offset, length);
  }
  at.out += length;
  return true;
}

}  // namespace

std::optional<size_t> SnappySize(std::span<const uint8_t> packed) { return TakeSize(packed); }

bool UncompressSnappy(std::span<const uint8_t> packed, uint8_t* out) {
  const auto size = TakeSize(packed);
  if (!size) return false;
  Cursor at{packed.data(), packed.data() + packed.size(), out, out, out + *size};
  while (at.in < at.in_end) {
    TakeShortElements(at);
    if (!TakeAnyElement(at)) return false;
  }
  return at.out == at.out_end;
}

}  // namespace lakefeed
