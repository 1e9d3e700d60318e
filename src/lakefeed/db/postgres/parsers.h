#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <string_view>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/short_copy.h"
#include "lakefeed/core/text.h"
#include "lakefeed/db/postgres/wire.h"

// The server's binary formats of single values.
namespace lakefeed::db::postgres {

// Each parser stores a value and returns null, or returns what is wrong with the cell.
using Problem = const char*;

constexpr Problem kMalformed = "a value in an unexpected binary format";
constexpr Problem kOutOfRange = "a date outside the years 1 to 9999";
constexpr Problem kTooManyDigits = "a number with more digits than the type has";
constexpr int64_t kEpochGapDays = 10'957;  // PostgreSQL counts from 2000-01-01.

template <typename Stored, typename Sent = Stored>
struct NumberParser {
  using Value = Stored;
  Problem operator()(std::string_view cell, Value& value) const {
    if (cell.size() != sizeof(Sent)) return kMalformed;
    value = static_cast<Stored>(LoadBigEndian<Sent>(cell.begin()));
    return nullptr;
  }
};

template <typename Count, int64_t kMin, int64_t kMax, int64_t kEpochGap>
struct TimeParser {
  using Value = Count;
  Problem operator()(std::string_view cell, Value& value) const {
    if (cell.size() != sizeof(Count)) return kMalformed;
    const auto count = LoadBigEndian<Count>(cell.begin());
    if (count == std::numeric_limits<Count>::max()) return "infinity";
    if (count == std::numeric_limits<Count>::min()) return "-infinity";
    if (count < kMin - kEpochGap || count > kMax - kEpochGap) return kOutOfRange;
    value = static_cast<Count>(count + kEpochGap);
    return nullptr;
  }
};

// Parsers of bytes can also Write a cell that has slack after it, giving its end, or null where it
// needs a closer look.
struct BytesParser {
  using Value = std::string_view;
  static constexpr bool kChecksUtf8 = false;

  static char* Write(std::string_view cell, char* out) { return CopyWithSlack(out, cell); }

  Problem operator()(std::string_view cell, Value& value) const {
    value = cell;
    return nullptr;
  }
};

template <size_t kHeaderBytes>
struct TextParser {
  using Value = std::string_view;
  static constexpr bool kChecksUtf8 = true;

  // If none begins inside a character, values are valid UTF-8 exactly when they are so together.
  static char* Write(std::string_view cell, char* out) {
    if (cell.size() < kHeaderBytes) return nullptr;
    cell.remove_prefix(kHeaderBytes);
    if (!cell.empty() && (static_cast<uint8_t>(cell[0]) & 0xC0U) == 0x80U) return nullptr;
    return CopyWithSlack(out, cell);
  }

  Problem operator()(std::string_view cell, Value& value) const {
    if (cell.size() < kHeaderBytes) return kMalformed;
    value = cell.substr(kHeaderBytes);
    return IsUtf8(value) ? nullptr : "text that is not valid UTF-8";
  }
};

struct UuidParser {
  struct Value {
    std::array<char, 36> text;
    explicit operator std::string_view() const { return {text.data(), text.size()}; }
  };

  static constexpr bool kChecksUtf8 = false;

  Problem operator()(std::string_view cell, Value& value) const {
    return Write(cell, value.text.data()) != nullptr ? nullptr : kMalformed;
  }

  static char* Write(std::string_view cell, char* out) {
    if (cell.size() != 16) return nullptr;
    const auto put = [&](size_t byte, size_t first_half, size_t second_half) {
      const uint64_t digits = HexDigits(&cell[byte]);
      std::memcpy(out + first_half, &digits, 4);
      std::memcpy(out + second_half, reinterpret_cast<const char*>(&digits) + 4, 4);
    };
    put(0, 0, 4);
    put(4, 9, 14);
    put(8, 19, 24);
    put(12, 28, 32);
    out[8] = out[13] = out[18] = out[23] = '-';
    return out + sizeof(Value);
  }

  /// The eight digits of four bytes, all worked out at once.
  static uint64_t HexDigits(const char* bytes) {
    constexpr uint64_t kOnes = 0x0101010101010101;
    uint64_t word = LoadBigEndian<uint32_t>(bytes);
    word = (word | (word << 16U)) & 0x0000FFFF0000FFFFU;
    word = (word | (word << 8U)) & 0x00FF00FF00FF00FFU;
    word = (word | (word << 4U)) & (15 * kOnes);
    const uint64_t letters = ((word + (6 * kOnes)) >> 4U) & kOnes;
    return arrow::bit_util::ToBigEndian(word + ('0' * kOnes) + (('a' - '0' - 10) * letters));
  }
};

__extension__ using Int128 = __int128;

constexpr auto kPowersOfTen = [] {
  std::array<Int128, kMaxDecimalDigits + 1> powers{1};
  for (size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

/// A numeric is a sign and groups of four decimal digits, the first of them times 10000^weight.
/// `Integer` must hold `precision` digits.
template <typename Integer>
struct NumericParser {
  using Value = arrow::Decimal128;
  int precision;
  int scale;

  Problem operator()(std::string_view cell, Value& value) const {
    constexpr uint16_t kNegative = 0x4000;
    constexpr uint16_t kNaN = 0xC000;
    WireReader in(cell);
    const int groups = in.Number<uint16_t>();
    const int weight = in.Number<int16_t>();
    const auto sign = in.Number<uint16_t>();
    in.Number<uint16_t>();  // The scale to print it with.
    if (sign >= kNaN) return sign == kNaN ? "NaN" : "an infinite number";
    Integer unscaled = 0;
    int digits_due = (4 * (weight + 1)) + scale;
    for (int i = 0; i < groups; ++i) {
      int group = in.Number<uint16_t>();
      if (group >= 10'000) return kMalformed;
      const int kept = std::clamp(digits_due, 0, 4);
      if (kept < 4) {
        const auto dropped = static_cast<int>(kPowersOfTen[4 - kept]);
        if (group % dropped != 0) return kTooManyDigits;
        group /= dropped;
      }
      if (!ShiftLeft(unscaled, kept)) return kTooManyDigits;
      unscaled += group;
      digits_due -= 4;
    }
    if (!in.ok()) return kMalformed;
    if (!ShiftLeft(unscaled, std::max(digits_due, 0))) return kTooManyDigits;
    if (sign == kNegative) unscaled = -unscaled;
    value = {static_cast<int64_t>(Int128{unscaled} >> 64), static_cast<uint64_t>(unscaled)};
    return nullptr;
  }

  bool ShiftLeft(Integer& number, int digits) const {
    if (number == 0) return true;
    if (digits > precision || number >= static_cast<Integer>(kPowersOfTen[precision - digits])) {
      return false;
    }
    number *= static_cast<Integer>(kPowersOfTen[digits]);
    return true;
  }
};

}  // namespace lakefeed::db::postgres
