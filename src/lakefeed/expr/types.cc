#include "lakefeed/expr/types.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace lakefeed::expr {
namespace {

// Each type's usual name comes first.
const std::vector<std::pair<std::string_view, TypePtr>>& TypeNames() {
  static const std::vector<std::pair<std::string_view, TypePtr>> kNames = {
      {"boolean", arrow::boolean()},    {"tinyint", arrow::int8()},
      {"byte", arrow::int8()},          {"smallint", arrow::int16()},
      {"short", arrow::int16()},        {"int", arrow::int32()},
      {"integer", arrow::int32()},      {"bigint", arrow::int64()},
      {"long", arrow::int64()},         {"float", arrow::float32()},
      {"real", arrow::float32()},       {"double", arrow::float64()},
      {"date", arrow::date32()},        {"timestamp", InstantType()},
      {"timestamp_ltz", InstantType()}, {"timestamp_ntz", WallClockType()},
      {"string", arrow::utf8()},        {"binary", arrow::binary()}};
  return kNames;
}

TypePtr CommonNumber(const TypePtr& left, const TypePtr& right) {
  if (IsFloat(*left) || IsFloat(*right)) return arrow::float64();
  if (IsInteger(*left) && IsInteger(*right)) {
    return left->bit_width() > right->bit_width() ? left : right;
  }
  const Digits a = DigitsOf(*left);
  const Digits b = DigitsOf(*right);
  return BoundedDecimal(std::max(a.whole(), b.whole()), std::max(a.scale, b.scale), 0);
}

TypePtr CommonWithText(const TypePtr& other) {
  if (IsInteger(*other)) return arrow::int64();
  if (IsNumber(*other)) return arrow::float64();
  return arrow::is_nested(other->id()) ? nullptr : other;
}

template <typename Scalar>
std::partial_ordering OrderAs(const arrow::Scalar& left, const arrow::Scalar& right) {
  const auto& a = As<Scalar>(left).value;
  const auto& b = As<Scalar>(right).value;
  if (a == b) return std::partial_ordering::equivalent;
  if (a < b) return std::partial_ordering::less;
  return b < a ? std::partial_ordering::greater : std::partial_ordering::unordered;
}

}  // namespace

bool IsInteger(const arrow::DataType& type) { return arrow::is_signed_integer(type.id()); }

bool IsFloat(const arrow::DataType& type) { return arrow::is_floating(type.id()); }

bool IsExact(const arrow::DataType& type) {
  return IsInteger(type) || type.id() == Type::DECIMAL128;
}

bool IsNumber(const arrow::DataType& type) { return IsExact(type) || IsFloat(type); }

bool IsTime(const arrow::DataType& type) {
  return type.id() == Type::DATE32 || type.id() == Type::TIMESTAMP;
}

bool IsInterval(const arrow::DataType& type) {
  return type.id() == Type::INTERVAL_MONTHS || type.id() == Type::DURATION;
}

TypePtr DaysType() { return arrow::duration(arrow::TimeUnit::SECOND); }

TypePtr DayTimeType() { return arrow::duration(arrow::TimeUnit::MICRO); }

Digits DigitsOf(const arrow::DataType& type) {
  switch (type.id()) {
    case Type::BOOL:
      return {1, 0};
    case Type::INT8:
      return {3, 0};
    case Type::INT16:
      return {5, 0};
    case Type::INT32:
      return {10, 0};
    case Type::DECIMAL128:
      return {As<arrow::DecimalType>(type).precision(), As<arrow::DecimalType>(type).scale()};
    default:
      return {20, 0};
  }
}

TypePtr BoundedDecimal(int whole, int scale, int min_scale) {
  if (whole + scale <= kMaxDecimalDigits) {
    return arrow::decimal128(std::max(whole + scale, 1), scale);
  }
  return arrow::decimal128(kMaxDecimalDigits,
                           std::max(kMaxDecimalDigits - whole, std::min(scale, min_scale)));
}

TypePtr CommonType(const TypePtr& left, const TypePtr& right) {
  if (left->Equals(*right) || right->id() == Type::NA) return left;
  if (left->id() == Type::NA) return right;
  if (IsNumber(*left) && IsNumber(*right)) return CommonNumber(left, right);
  if (left->id() == Type::STRING) return CommonWithText(right);
  if (right->id() == Type::STRING) return CommonWithText(left);
  if (IsTime(*left) && IsTime(*right)) {
    if (left->id() == Type::DATE32) return right;
    return right->id() == Type::DATE32 ? left : InstantType();
  }
  if (left->id() == Type::DURATION && right->id() == Type::DURATION) return DayTimeType();
  // Nested types often differ only in what may be NULL; converting finds any real difference.
  return arrow::is_nested(left->id()) && left->id() == right->id() ? left : nullptr;
}

std::string SqlName(const arrow::DataType& type) {
  for (const auto& [name, named] : TypeNames()) {
    if (named->Equals(type)) return std::string(name);
  }
  if (type.id() == Type::INTERVAL_MONTHS) return "interval year to month";
  if (type.id() == Type::DURATION) return "interval day to second";
  if (type.id() != Type::DECIMAL128) return type.ToString();
  return fmt::format("decimal({},{})", DigitsOf(type).precision, DigitsOf(type).scale);
}

TypePtr TypeNamed(std::string_view name) {
  for (const auto& [known, type] : TypeNames()) {
    if (known == name) return type;
  }
  return nullptr;
}

std::partial_ordering Order(const arrow::Scalar& left, const arrow::Scalar& right) {
  switch (left.type->id()) {
    case Type::BOOL:
      return OrderAs<arrow::BooleanScalar>(left, right);
    case Type::INT8:
      return OrderAs<arrow::Int8Scalar>(left, right);
    case Type::INT16:
      return OrderAs<arrow::Int16Scalar>(left, right);
    case Type::INT32:
      return OrderAs<arrow::Int32Scalar>(left, right);
    case Type::INT64:
      return OrderAs<arrow::Int64Scalar>(left, right);
    case Type::FLOAT:
      return OrderAs<arrow::FloatScalar>(left, right);
    case Type::DOUBLE:
      return OrderAs<arrow::DoubleScalar>(left, right);
    case Type::DECIMAL128:
      return OrderAs<arrow::Decimal128Scalar>(left, right);
    case Type::DECIMAL256:
      return OrderAs<arrow::Decimal256Scalar>(left, right);
    case Type::DATE32:
      return OrderAs<arrow::Date32Scalar>(left, right);
    case Type::TIMESTAMP:
      return OrderAs<arrow::TimestampScalar>(left, right);
    case Type::DURATION:
      return OrderAs<arrow::DurationScalar>(left, right);
    case Type::INTERVAL_MONTHS:
      return OrderAs<arrow::MonthIntervalScalar>(left, right);
    case Type::STRING:
    case Type::BINARY:
      return BytesOf(left) <=> BytesOf(right);
    default:
      return std::partial_ordering::unordered;
  }
}

bool IsNan(const arrow::Scalar& value) {
  return IsFloat(*value.type) && Order(value, value) == std::partial_ordering::unordered;
}

std::string_view BytesOf(const arrow::Scalar& value) {
  return As<arrow::internal::PrimitiveScalarBase>(value).view();
}

}  // namespace lakefeed::expr
