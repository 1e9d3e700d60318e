#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

/// A decimal with room for the product of two of Delta's.
struct BigDecimal {
  arrow::Decimal256 unscaled;
  int scale = 0;
};

/// Digits past the 70th are dropped, which does not change how the first 38 round.
std::optional<BigDecimal> ParseBigDecimal(std::string_view text);

enum class Rounding : uint8_t { kHalfUp, kTowardZero, kFloor, kCeiling };

/// The unscaled digits of `value` at another scale.
Result<arrow::Decimal256> Rescale(const BigDecimal& value, int scale, Rounding rounding);

/// The nearest value of `type`, which is float or double.
double ToFloat(const BigDecimal& value, const arrow::DataType& type);

/// Also reads NaN and the infinities. Empty if the number is beyond the range of `type`.
std::optional<double> ParseFloat(std::string_view text, const arrow::DataType& type);

/// As Java prints it: "1.0", "0.001", "1.0E7".
std::string JavaFloatText(double value, const arrow::DataType& type);

/// Types a number by its spelling, as Spark does: 1, 1.5, 1e3, 1L, 1.5BD.
Result<NodePtr> NumberLiteral(std::string_view text);

}  // namespace lakefeed::expr
