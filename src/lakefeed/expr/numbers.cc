#include "lakefeed/expr/numbers.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "lakefeed/core/text.h"
#include "lakefeed/core/value_text.h"

namespace lakefeed::expr {
namespace {

constexpr int kMaxBigDigits = 76;
constexpr size_t kMaxParsedDigits = 70;
constexpr int kMaxExponent = 100'000;

std::string_view WithoutPlus(std::string_view text) {
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

template <typename Number>
NodePtr LiteralOf(std::string_view text) {
  const auto number = ParseNumber<Number>(text);
  return number ? Constant(arrow::MakeScalar(*number)) : nullptr;
}

NodePtr DecimalLiteral(std::string_view text) {
  const auto number = ParseBigDecimal(text);
  if (!number) return nullptr;
  const int scale = std::max(number->scale, 0);
  for (int precision = std::max(scale, 1); precision <= kMaxDecimalDigits; ++precision) {
    if (const auto value = ParseDecimal(text, arrow::Decimal128Type(precision, scale))) {
      return Constant(
          std::make_shared<arrow::Decimal128Scalar>(*value, arrow::decimal128(precision, scale)));
    }
  }
  return nullptr;
}

NodePtr SuffixedLiteral(std::string_view digits, std::string_view suffix) {
  if (suffix == "y") return LiteralOf<int8_t>(digits);
  if (suffix == "s") return LiteralOf<int16_t>(digits);
  if (suffix == "l") return LiteralOf<int64_t>(digits);
  if (suffix == "f") return LiteralOf<float>(digits);
  if (suffix == "d") return LiteralOf<double>(digits);
  if (suffix == "bd") return DecimalLiteral(digits);
  if (!suffix.empty()) return nullptr;
  if (Contains(digits, 'e')) return LiteralOf<double>(digits);
  if (NodePtr literal = LiteralOf<int32_t>(digits)) return literal;
  if (NodePtr literal = LiteralOf<int64_t>(digits)) return literal;
  return DecimalLiteral(digits);
}

}  // namespace

std::optional<BigDecimal> ParseBigDecimal(std::string_view text) {
  text = WithoutPlus(text);
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  int64_t scale = 0;
  if (const size_t e = text.find_first_of("eE"); e != std::string_view::npos) {
    const auto exponent = ParseNumber<int>(WithoutPlus(text.substr(e + 1)));
    if (!exponent) return std::nullopt;
    scale -= *exponent;
    text = text.substr(0, e);
  }
  std::string digits(text);
  if (const size_t point = digits.find('.'); point != std::string::npos) {
    digits.erase(point, 1);
    scale += static_cast<int64_t>(digits.size() - point);
  }
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string::npos) {
    return std::nullopt;
  }
  digits.erase(0, digits.find_first_not_of('0'));
  for (; digits.size() > kMaxParsedDigits; digits.pop_back()) --scale;
  BigDecimal number{.scale =
                        static_cast<int>(std::clamp<int64_t>(scale, -kMaxExponent, kMaxExponent))};
  for (const char digit : digits) number.unscaled = (number.unscaled * 10) + (digit - '0');
  if (negative) number.unscaled.Negate();
  return number;
}

Result<arrow::Decimal256> Rescale(const BigDecimal& value, int scale, Rounding rounding) {
  const int shift = scale - value.scale;
  if (shift == 0 || value.unscaled == 0) return value.unscaled;
  if (shift > 0) {
    if (shift >= kMaxBigDigits || !value.unscaled.FitsInPrecision(kMaxBigDigits - shift)) {
      return Fail(ErrorKind::kData, "overflow: a number has too many digits");
    }
    return arrow::Decimal256(value.unscaled.IncreaseScaleBy(shift));
  }
  const int dropped = std::min(-shift, kMaxBigDigits);
  const bool negative = value.unscaled.IsNegative();
  arrow::Decimal256 kept = value.unscaled.ReduceScaleBy(dropped, rounding == Rounding::kHalfUp);
  if (rounding == (negative ? Rounding::kFloor : Rounding::kCeiling) &&
      kept.IncreaseScaleBy(dropped) != value.unscaled) {
    kept += negative ? -1 : 1;
  }
  return kept;
}

double ToFloat(const BigDecimal& value, const arrow::DataType& type) {
  // Doubles hold 15 digits and such powers of ten exactly, so the division rounds only once.
  if (type.id() == Type::DOUBLE && value.scale >= 0 && value.scale <= 18 &&
      value.unscaled.FitsInPrecision(15)) {
    const auto small = [](const arrow::BasicDecimal256& number) {
      return static_cast<double>(static_cast<int64_t>(number.little_endian_array()[0]));
    };
    return small(value.unscaled) / small(arrow::Decimal256::GetScaleMultiplier(value.scale));
  }
  const std::string text = fmt::format("{}e{}", value.unscaled.ToIntegerString(), -value.scale);
  const double beyond = value.scale > 0 ? 0 : std::numeric_limits<double>::infinity();
  return ParseFloat(text, type).value_or(value.unscaled.IsNegative() ? -beyond : beyond);
}

std::optional<double> ParseFloat(std::string_view text, const arrow::DataType& type) {
  if (type.id() == Type::FLOAT) return ParseNumber<float>(WithoutPlus(text));
  return ParseNumber<double>(WithoutPlus(text));
}

std::string JavaFloatText(double value, const arrow::DataType& type) {
  std::string text =
      type.id() == Type::FLOAT ? FloatText(static_cast<float>(value)) : FloatText(value);
  const auto number = ParseBigDecimal(text);
  if (!number) return text;
  if (value == 0 || (std::abs(value) >= 1e-3 && std::abs(value) < 1e7)) {
    return Contains(text, '.') ? text : text + ".0";
  }
  std::string digits(Strip(number->unscaled.ToIntegerString(), "-"));
  const int64_t exponent = std::ssize(digits) - 1 - number->scale;
  digits.erase(digits.find_last_not_of('0') + 1);
  return fmt::format("{}{}.{}E{}", value < 0 ? "-" : "", digits[0],
                     digits.size() > 1 ? digits.substr(1) : "0", exponent);
}

Result<NodePtr> NumberLiteral(std::string_view text) {
  const std::string lower = Lower(text);
  const size_t end = lower.find_last_of("0123456789.") + 1;
  if (NodePtr literal = SuffixedLiteral(lower.substr(0, end), lower.substr(end))) return literal;
  return Fail(ErrorKind::kUsage, "'{}' is not a number, or is out of range for its type",
              Excerpt(text));
}

}  // namespace lakefeed::expr
