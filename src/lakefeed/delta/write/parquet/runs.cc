#include "lakefeed/delta/write/parquet/runs.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "lakefeed/core/varint.h"

namespace lakefeed::delta {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int64_t kHeaderRoom = 32;

char* EndOf(arrow::BufferBuilder& out) { return out.mutable_data_as<char>() + out.length(); }

char* PutRepeat(char* out, uint64_t count, uint16_t value, unsigned width) {
  out = PutVarint(out, count << 1U);
  std::memcpy(out, &value, sizeof(value));
  return out + ((width + 7) / 8);
}

char* PutPackedHeader(char* out, uint64_t count) {
  return PutVarint(out, (((count + 7) / 8) << 1U) | 1U);
}

/// Packs eight values into `width` bytes, and may write to sixteen.
char* PackEight(char* out, const uint16_t* values, unsigned width) {
  __extension__ using Bits = unsigned __int128;
  const auto four = [&](const uint16_t* part) {
    return uint64_t{part[0]} | (uint64_t{part[1]} << width) | (uint64_t{part[2]} << (2 * width)) |
           (uint64_t{part[3]} << (3 * width));
  };
  const Bits bits = four(values) | (Bits{four(values + 4)} << (4 * width));
  std::memcpy(out, &bits, sizeof(bits));
  return out + width;
}

}  // namespace

Status AppendLevels(const arrow::TypedBufferBuilder<bool>& valid, arrow::BufferBuilder& out) {
  const int64_t bitmap_bytes = (valid.length() + 7) / 8;
  ARROW_RETURN_NOT_OK(out.Reserve(kHeaderRoom + bitmap_bytes));
  char* const begin = EndOf(out) + sizeof(uint32_t);
  char* end = begin;
  if (valid.false_count() == 0 || valid.false_count() == valid.length()) {
    end = PutRepeat(end, valid.length(), valid.false_count() == 0 ? 1 : 0, 1);
  } else {
    // Packed levels of one bit are Arrow's bitmap.
    end = std::copy_n(valid.data(), bitmap_bytes, PutPackedHeader(end, valid.length()));
  }
  const auto size = static_cast<uint32_t>(end - begin);
  std::memcpy(EndOf(out), &size, sizeof(size));
  out.UnsafeAdvance(end - EndOf(out));
  return Status::OK();
}

Status AppendIndexes(std::span<const uint16_t> indexes, size_t entries, arrow::BufferBuilder& out) {
  const auto width = static_cast<unsigned>(std::bit_width(std::max<size_t>(entries, 2) - 1));
  ARROW_RETURN_NOT_OK(out.Reserve(kHeaderRoom + (std::ssize(indexes) * width / 8) + kHeaderRoom));
  char* end = EndOf(out);
  *end++ = static_cast<char>(width);
  if (std::ranges::adjacent_find(indexes, std::not_equal_to()) == indexes.end()) {
    if (!indexes.empty()) end = PutRepeat(end, indexes.size(), indexes.front(), width);
  } else {
    end = PutPackedHeader(end, indexes.size());
    for (; indexes.size() >= 8; indexes = indexes.subspan(8)) {
      end = PackEight(end, indexes.data(), width);
    }
    std::array<uint16_t, 8> last{};
    std::ranges::copy(indexes, last.begin());
    if (!indexes.empty()) end = PackEight(end, last.data(), width);
  }
  out.UnsafeAdvance(end - EndOf(out));
  return Status::OK();
}

}  // namespace lakefeed::delta
