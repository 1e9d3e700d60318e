#include "lakefeed/expr/cast_value.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/text.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/expr/numbers.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

/// Empty if the value cannot be cast.
using Outcome = std::optional<Cell>;

size_t LeadingDigits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

struct SpelledTime {
  std::string local;  ///< ISO 8601, down to the second or the microsecond.
  std::string_view zone;
  bool cut = false;  ///< There were digits below a microsecond.
};

// Spark takes any prefix of "yyyy-M-d H:m:s.f", with or without leading zeros.
std::optional<SpelledTime> SpellTime(std::string_view text) {
  if (LeadingDigits(text) != 4) return std::nullopt;
  SpelledTime time{.local = std::string(text.substr(0, 4))};
  text.remove_prefix(4);
  bool ended = false;
  for (const char separator : std::string_view("-- ::")) {
    ended = ended || text.empty() || (text[0] != separator && (separator != ' ' || text[0] != 'T'));
    const size_t digits = ended ? 0 : LeadingDigits(text.substr(1));
    if (!ended && (digits == 0 || digits > 2)) return std::nullopt;
    const std::string_view absent = separator == '-' ? "1" : "0";
    time.local += fmt::format("{}{:0>2}", separator, ended ? absent : text.substr(1, digits));
    if (!ended) text.remove_prefix(digits + 1);
  }
  if (!ended && text.starts_with('.')) {
    const std::string_view fraction = text.substr(1, LeadingDigits(text.substr(1)));
    time.local += fmt::format(".{}", fraction.substr(0, 6));
    time.cut = fraction.find_first_not_of('0', 6) != std::string_view::npos;
    text.remove_prefix(fraction.size() + 1);
  }
  time.zone = text;
  return time;
}

Outcome FromMicros(int64_t micros, const arrow::DataType& to, bool exact) {
  if (IsInteger(to)) return FloorDivide(micros, kMicrosPerSecond);
  if (to.id() == Type::TIMESTAMP) return micros;
  if (exact && micros % kMicrosPerDay != 0) return std::nullopt;
  return FloorDivide(micros, kMicrosPerDay);
}

Outcome TextToTime(std::string_view text, const arrow::DataType& to, bool exact) {
  const auto spelled = SpellTime(text);
  if (!spelled || (exact && spelled->cut)) return std::nullopt;
  const auto local = ParseIsoTime(spelled->local);
  const auto zoned =
      spelled->zone.empty() ? local : ParseIsoTime(spelled->local + std::string(spelled->zone));
  if (!local || !zoned) return std::nullopt;
  if (to.id() == Type::TIMESTAMP && !IsWallClock(to)) return zoned->micros;
  // Types without a zone take the clock's reading as it is written.
  if (exact && local->micros != zoned->micros) return std::nullopt;
  return FromMicros(local->micros, to, exact);
}

Outcome FromDecimal(const BigDecimal& value, const arrow::DataType& to, bool exact) {
  if (IsFloat(to)) return ToFloat(value, to);
  if (to.id() == Type::BOOL && !exact) return Truth(value.unscaled != 0);
  const Digits digits = DigitsOf(to);
  const auto kept =
      Rescale(value, digits.scale, IsInteger(to) ? Rounding::kTowardZero : Rounding::kHalfUp);
  if (!kept.ok() || !kept->FitsInPrecision(digits.precision)) return std::nullopt;
  if (exact && digits.scale < value.scale) {
    const auto back = Rescale({*kept, digits.scale}, value.scale, Rounding::kTowardZero);
    if (!back.ok() || *back != value.unscaled) return std::nullopt;
  }
  if (to.id() == Type::BOOL && *kept != 0 && *kept != 1) return std::nullopt;
  return *kept;
}

Outcome FromInteger(int64_t value, const arrow::DataType& to, bool exact) {
  if (to.id() == Type::TIMESTAMP) {
    int64_t micros = 0;
    if (__builtin_mul_overflow(value, kMicrosPerSecond, &micros)) return std::nullopt;
    return micros;
  }
  if (!IsInteger(to)) return FromDecimal({.unscaled = value}, to, exact);
  const int64_t high_bits = value >> (to.bit_width() - 1);
  return high_bits == 0 || high_bits == -1 ? Outcome(value) : std::nullopt;
}

Outcome FromFloat(double value, const arrow::DataType& from, const arrow::DataType& to,
                  bool exact) {
  if (IsFloat(to)) {
    const bool overflows = std::isfinite(value) && std::isinf(static_cast<float>(value));
    return exact && overflows ? std::nullopt : Outcome(value);
  }
  if (to.id() == Type::BOOL && !exact) return Truth(value != 0);
  if (!std::isfinite(value)) return std::nullopt;
  if (IsInteger(to)) {
    if (value < -0x1p63 || value >= 0x1p63 || (exact && std::trunc(value) != value)) {
      return std::nullopt;
    }
    return FromInteger(static_cast<int64_t>(value), to, exact);
  }
  // Spark widens a float before it takes its digits, but 0.1F does fit a decimal(2,1).
  const bool narrow = exact && from.id() == Type::FLOAT;
  const auto number =
      ParseBigDecimal(narrow ? FloatText(static_cast<float>(value)) : FloatText(value));
  return number ? FromDecimal(*number, to, exact) : std::nullopt;
}

Outcome FromText(std::string_view text, const arrow::DataType& to, bool exact) {
  text = Strip(text, " \t\r\n\f\v");
  if (IsTime(to)) return TextToTime(text, to, exact);
  if (to.id() == Type::BOOL) {
    static constexpr std::array<std::string_view, 5> kTrue = {"true", "t", "yes", "y", "1"};
    static constexpr std::array<std::string_view, 5> kFalse = {"false", "f", "no", "n", "0"};
    const std::string word = Lower(text);
    if (Contains(kTrue, word)) return Truth(true);
    return Contains(kFalse, word) ? Outcome(Truth(false)) : std::nullopt;
  }
  if (IsFloat(to)) {
    const auto number = ParseFloat(text, to);
    return number ? Outcome(*number) : std::nullopt;
  }
  if (IsInteger(to) && text.find_first_of(".eE") != std::string_view::npos) return std::nullopt;
  const auto number = ParseBigDecimal(text);
  return number ? FromDecimal(*number, to, exact) : std::nullopt;
}

Outcome ToText(const Row& row) {
  const arrow::DataType& from = row.type(0);
  switch (from.id()) {
    case Type::BOOL:
      return std::string(row.Integer(0) != 0 ? "true" : "false");
    case Type::FLOAT:
    case Type::DOUBLE:
      return JavaFloatText(row.Double(0), from);
    case Type::DECIMAL128: {
      const auto words = row.Decimal(0).little_endian_array();
      return DecimalText({static_cast<int64_t>(words[1]), words[0]}, DigitsOf(from).scale);
    }
    case Type::DATE32:
      return FormatDate(row.Integer(0));
    case Type::TIMESTAMP:
      return FormatTimestamp(row.Integer(0));
    case Type::BINARY:
      return IsUtf8(row.Bytes(0)) ? Outcome(std::string(row.Bytes(0))) : std::nullopt;
    default:
      return std::to_string(row.Integer(0));
  }
}

Outcome TryCast(const Row& row, const arrow::DataType& to, bool exact) {
  if (to.id() == Type::STRING) return ToText(row);
  const arrow::DataType& from = row.type(0);
  switch (from.id()) {
    case Type::STRING:
      return FromText(row.Bytes(0), to, exact);
    case Type::FLOAT:
    case Type::DOUBLE:
      return FromFloat(row.Double(0), from, to, exact);
    case Type::DECIMAL128:
      return FromDecimal({row.Decimal(0), DigitsOf(from).scale}, to, exact);
    case Type::TIMESTAMP:
      return FromMicros(row.Integer(0), to, exact);
    default:
      return FromInteger(row.Integer(0), to, exact);
  }
}

}  // namespace

Result<Cell> CastValue(const Row& row, const arrow::DataType& to, bool exact) {
  if (Outcome cell = TryCast(row, to, exact)) return std::move(*cell);
  if (exact && TryCast(row, to, false)) {
    return Fail(ErrorKind::kData, "{} does not fit {} exactly; use CAST or round to change it",
                row.Excerpt(0), SqlName(to));
  }
  return Fail(ErrorKind::kData, "{} cannot be converted to {}", row.Excerpt(0), SqlName(to));
}

}  // namespace lakefeed::expr
