#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/calendar.h"
#include "lakefeed/core/text.h"

namespace lakefeed::db::sink {

enum class Family : uint8_t {
  kParsed,    ///< The server reads the value from its text.
  kAnything,  ///< The writer decides, value by value.
  kBoolean,
  kInteger,
  kFloat,
  kDecimal,
  kDate,
  kTimestamp,
  kText,
  kBinary,
};

enum class LengthUnit : uint8_t { kBytes, kCharacters, kUtf16 };

/// Which values a column keeps as they are.
struct Capacity {
  Family family = Family::kParsed;
  TypePtr type;  ///< In which booleans, integers, floats, dates and timestamps are written.
  /// Of integers, days or microseconds. For decimals, only the sign of `min` counts.
  int64_t min = std::numeric_limits<int64_t>::min();
  int64_t max = std::numeric_limits<int64_t>::max();
  std::optional<int> precision;
  std::optional<int> scale;  ///< The decimals of a number, or of a second.
  int64_t tick_micros = 1;   ///< Or kThirdsOfTenMillis.
  int64_t max_length = std::numeric_limits<int64_t>::max();
  LengthUnit unit = LengthUnit::kBytes;
  bool is_padded = false;
  std::string_view alphabet;  ///< If not empty, the server would drop what other characters say.
  bool holds_nul = true;
  bool holds_nan = false;  ///< And the infinities.
  bool holds_null = true;  ///< False where the server would put another value in its place.
  bool is_array = false;   ///< All else is then about the elements.
  Names members;           ///< Of an enum whose server would pick a similar one.
};

/// The tick of SQL Server's datetime.
constexpr int64_t kThirdsOfTenMillis = 3'333;

inline Capacity Typed(Family family, TypePtr type) {
  return {.family = family, .type = std::move(type)};
}

inline Capacity Integers(int64_t min, int64_t max) {
  return {.family = Family::kInteger, .type = arrow::int64(), .min = min, .max = max};
}

inline Capacity Decimals(int precision, int scale) {
  return {.family = Family::kDecimal, .precision = precision, .scale = scale};
}

inline Capacity Timestamps(TypePtr type, int scale) {
  int64_t tick = 1;
  for (int digits = scale; digits < 6; ++digits) tick *= 10;
  return {
      .family = Family::kTimestamp, .type = std::move(type), .scale = scale, .tick_micros = tick};
}

inline Capacity TimesOfDay(int scale, bool is_zoned = false) {
  constexpr int64_t kLongest = 40;
  return {.scale = scale,
          .max_length = kLongest,
          .alphabet = is_zoned ? "0123456789:.+-Z" : "0123456789:."};
}

inline Capacity Sized(Family family, int64_t length, LengthUnit unit, bool is_padded = false) {
  return {.family = family, .max_length = length, .unit = unit, .is_padded = is_padded};
}

}  // namespace lakefeed::db::sink
