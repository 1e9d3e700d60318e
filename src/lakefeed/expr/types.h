#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

bool IsInteger(const arrow::DataType& type);
bool IsFloat(const arrow::DataType& type);
/// An integer or a decimal.
bool IsExact(const arrow::DataType& type);
bool IsNumber(const arrow::DataType& type);
/// A date or a timestamp.
bool IsTime(const arrow::DataType& type);

/// Spark's intervals are months (arrow::month_interval), whole days, or any length of time. Only
/// the first two leave a date a date.
bool IsInterval(const arrow::DataType& type);
TypePtr DaysType();
TypePtr DayTimeType();

struct Digits {
  int precision = 0;
  int scale = 0;

  int whole() const { return precision - scale; }
};

/// The decimal that Spark takes an exact type for.
Digits DigitsOf(const arrow::DataType& type);

/// Spark's decimal type for a result: past 38 digits it gives up decimals, but keeps `min_scale`.
TypePtr BoundedDecimal(int whole, int scale, int min_scale);

/// The type that Spark brings two operands to, or a null pointer if there is none.
TypePtr CommonType(const TypePtr& left, const TypePtr& right);

std::string SqlName(const arrow::DataType& type);

/// A null pointer unless `name`, in lower case, is a type without parameters.
TypePtr TypeNamed(std::string_view name);

/// Orders two values of one type that is not nested. Unordered if either is NaN.
std::partial_ordering Order(const arrow::Scalar& left, const arrow::Scalar& right);

bool IsNan(const arrow::Scalar& value);

/// The bytes of a value that is not nested.
std::string_view BytesOf(const arrow::Scalar& value);

}  // namespace lakefeed::expr
