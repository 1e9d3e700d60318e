#include "lakefeed/expr/arithmetic.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lakefeed/core/value_text.h"
#include "lakefeed/expr/cast.h"
#include "lakefeed/expr/intervals.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/expr/times.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

// In the order of Operator.
constexpr std::array<const char*, 6> kSymbols = {"+", "-", "*", "/", "%", "DIV"};
constexpr std::array<const char*, 4> kFunctions = {"add_checked", "subtract_checked",
                                                   "multiply_checked", "divide_checked"};
constexpr int kMinResultScale = 6;
constexpr int kMaxRoundingPlaces = 1000;

Status DivisionByZero() { return Fail(ErrorKind::kData, "division by zero"); }

BigDecimal DecimalAt(const Row& row, size_t arg) {
  return {row.Decimal(arg), DigitsOf(row.type(arg)).scale};
}

// Spark gives an integer literal only the digits that it has.
Digits OperandDigits(const Node& operand) {
  if (!IsLiteral(operand) || !IsInteger(*operand.type) || operand.type->id() == Type::INT8) {
    return DigitsOf(*operand.type);
  }
  const std::string text = operand.value->ToString();
  return {static_cast<int>(text.size()) - (text.starts_with('-') ? 1 : 0), 0};
}

TypePtr DecimalResult(Operator op, Digits a, Digits b) {
  const int scale = std::max(a.scale, b.scale);
  switch (op) {
    case Operator::kMultiply:
      return BoundedDecimal(a.whole() + b.whole() + 1, a.scale + b.scale, kMinResultScale);
    case Operator::kDivide:
      return BoundedDecimal(a.whole() + b.scale,
                            std::max(kMinResultScale, a.scale + b.precision + 1), kMinResultScale);
    case Operator::kRemainder:
      return BoundedDecimal(std::min(a.whole(), b.whole()), scale, kMinResultScale);
    case Operator::kQuotient:
      return arrow::int64();
    default:
      return BoundedDecimal(std::max(a.whole(), b.whole()) + 1, scale, kMinResultScale);
  }
}

Result<arrow::Decimal256> DivideDecimals(const BigDecimal& a, const BigDecimal& b, int scale) {
  ARROW_ASSIGN_OR_RAISE(const auto dividend, Rescale(a, scale + b.scale, Rounding::kTowardZero));
  ARROW_ASSIGN_OR_RAISE(auto parts, dividend.Divide(b.unscaled));
  if (arrow::Decimal256::Abs(parts.second) * 2 >= arrow::Decimal256::Abs(b.unscaled)) {
    parts.first += dividend.Sign() * b.unscaled.Sign();
  }
  return parts.first;
}

Result<arrow::Decimal256> Calculate(Operator op, const BigDecimal& a, const BigDecimal& b,
                                    int scale) {
  if (op >= Operator::kDivide && b.unscaled == 0) return DivisionByZero();
  if (op == Operator::kDivide) return DivideDecimals(a, b, scale);
  if (op == Operator::kMultiply) {
    return Rescale({a.unscaled * b.unscaled, a.scale + b.scale}, scale, Rounding::kHalfUp);
  }
  const int common = std::max(a.scale, b.scale);
  ARROW_ASSIGN_OR_RAISE(const auto x, Rescale(a, common, Rounding::kHalfUp));
  ARROW_ASSIGN_OR_RAISE(const auto y, Rescale(b, common, Rounding::kHalfUp));
  if (op == Operator::kAdd) return Rescale({x + y, common}, scale, Rounding::kHalfUp);
  if (op == Operator::kSubtract) return Rescale({x + -y, common}, scale, Rounding::kHalfUp);
  ARROW_ASSIGN_OR_RAISE(const auto parts, x.Divide(y));
  return op == Operator::kQuotient ? parts.first : parts.second;
}

Result<Cell> DivideIntegers(Operator op, int64_t a, int64_t b) {
  if (b == 0) return DivisionByZero();
  // The processor traps when the lowest integer is divided by -1.
  if (b == -1)
    return Cell(arrow::Decimal256(-arrow::Decimal256(op == Operator::kRemainder ? 0 : a)));
  return Cell(op == Operator::kRemainder ? a % b : a / b);
}

Result<Cell> FloatRemainder(const Row& row) {
  if (row.Double(1) == 0) return DivisionByZero();
  return Cell(std::fmod(row.Double(0), row.Double(1)));
}

Traits TraitsOf(Operator op, const Node& left, const Node& right) {
  const bool shifts = op == Operator::kAdd || (op == Operator::kSubtract && IsLiteral(right));
  return {.monotone = shifts && IsExact(*left.type)};
}

NodePtr DecimalArithmetic(Operator op, const NodePtr& left, const NodePtr& right) {
  const TypePtr type = DecimalResult(op, OperandDigits(*left), OperandDigits(*right));
  const auto calculate = [op, scale = DigitsOf(*type).scale](const Row& row) -> Result<Cell> {
    ARROW_ASSIGN_OR_RAISE(const auto value,
                          Calculate(op, DecimalAt(row, 0), DecimalAt(row, 1), scale));
    return Cell(value);
  };
  return RowCall(type, {left, right}, calculate, TraitsOf(op, *left, *right));
}

Result<NodePtr> PlainArithmetic(Operator op, NodePtr left, NodePtr right, TypePtr type) {
  if (op == Operator::kDivide) type = arrow::float64();
  if (op == Operator::kQuotient) type = arrow::int64();
  ARROW_ASSIGN_OR_RAISE(left, Cast(left, type));
  ARROW_ASSIGN_OR_RAISE(right, Cast(right, type));
  if (op <= Operator::kDivide) {
    return Call(type, {left, right}, ArrowKernel(kFunctions.at(static_cast<size_t>(op))),
                TraitsOf(op, *left, *right));
  }
  if (IsFloat(*type)) return RowCall(type, {left, right}, FloatRemainder);
  return RowCall(type, {left, right}, [op](const Row& row) {
    return DivideIntegers(op, row.Integer(0), row.Integer(1));
  });
}

Result<Cell> RoundExact(const Row& row, int places, int scale, Rounding rounding) {
  const BigDecimal value = DecimalAt(row, 0);
  places = std::min(places, value.scale);
  ARROW_ASSIGN_OR_RAISE(const auto rounded, Rescale(value, places, rounding));
  ARROW_ASSIGN_OR_RAISE(const auto result, Rescale({rounded, places}, scale, rounding));
  return Cell(result);
}

// Spark rounds the digits that a double prints as, so 2.675 goes up although it is stored lower.
Result<Cell> RoundFloat(const Row& row, int places) {
  const auto value = ParseBigDecimal(FloatText(row.Double(0)));
  if (!value || value->scale <= places) return Cell(row.Double(0));
  ARROW_ASSIGN_OR_RAISE(const auto rounded, Rescale(*value, places, Rounding::kHalfUp));
  return Cell(ToFloat({rounded, places}, row.type(0)));
}

}  // namespace

Result<NodePtr> Arithmetic(Operator op, NodePtr left, NodePtr right) {
  ARROW_ASSIGN_OR_RAISE(NodePtr timed, IntervalArithmetic(op, left, right));
  if (timed) return timed;
  const bool date_first = left->type->id() == Type::DATE32 && !IsTime(*right->type);
  if (date_first && op <= Operator::kSubtract) return AddDays({left, right}, op == Operator::kAdd);
  if (op == Operator::kAdd && IsInteger(*left->type) && right->type->id() == Type::DATE32) {
    return AddDays({right, left}, true);
  }
  TypePtr type = CommonType(left->type, right->type);
  if (type && type->id() == Type::NA) type = arrow::int32();
  if (!type || !IsNumber(*type) || (op == Operator::kQuotient && IsFloat(*type))) {
    return Fail(ErrorKind::kUsage, "{} {} {} is not supported", SqlName(*left->type),
                kSymbols.at(static_cast<size_t>(op)), SqlName(*right->type));
  }
  if (type->id() != Type::DECIMAL128) return PlainArithmetic(op, left, right, type);
  if (left->type->id() == Type::NA) left = Null(type);
  if (right->type->id() == Type::NA) right = Null(type);
  return DecimalArithmetic(op, left, right);
}

Result<NodePtr> AsNumber(const NodePtr& value, std::string_view subject) {
  if (IsNumber(*value->type)) return value;
  if (value->type->id() == Type::STRING || value->type->id() == Type::NA) {
    return Cast(value, arrow::float64());
  }
  return Fail(ErrorKind::kUsage, "{} needs a number, not {}", subject, SqlName(*value->type));
}

Result<NodePtr> AsInt(const NodePtr& value, std::string_view subject) {
  const arrow::DataType& type = *value->type;
  if (IsInteger(type) || type.id() == Type::STRING || type.id() == Type::NA) {
    return Cast(value, arrow::int32());
  }
  return Fail(ErrorKind::kUsage, "{} needs an integer, not {}", subject, SqlName(type));
}

Result<NodePtr> Negate(const NodePtr& value) {
  if (IsInterval(*value->type)) return NegateInterval(value);
  ARROW_ASSIGN_OR_RAISE(const NodePtr number, AsNumber(value, "a minus sign"));
  return Call(number->type, {number}, ArrowKernel("negate_checked"));
}

Result<NodePtr> Abs(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(const NodePtr number, AsNumber(args[0], "abs"));
  return Call(number->type, {number}, ArrowKernel("abs_checked"));
}

Result<NodePtr> Round(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(const NodePtr number, AsNumber(args[0], "round"));
  int places = 0;
  if (args.size() > 1) {
    ARROW_ASSIGN_OR_RAISE(const NodePtr given, AsInt(args[1], "round"));
    if (given->op != Op::kConstant) {
      return Fail(ErrorKind::kUsage, "round needs a constant number of places");
    }
    if (!IsLiteral(*given)) return Null(number->type);
    places = std::clamp(As<arrow::Int32Scalar>(*given->value).value, -kMaxRoundingPlaces,
                        kMaxRoundingPlaces);
  }
  TypePtr type = number->type;
  if (IsFloat(*type)) {
    return RowCall(
        type, {number}, [places](const Row& row) { return RoundFloat(row, places); }, kMonotone);
  }
  const int scale = std::clamp(places, 0, DigitsOf(*type).scale);
  if (!IsInteger(*type)) {
    const int whole = std::max(DigitsOf(*type).whole(), -places) + 1;
    type = arrow::decimal128(std::min(whole + scale, kMaxDecimalDigits), scale);
  }
  const auto round = [=](const Row& row) {
    return RoundExact(row, places, scale, Rounding::kHalfUp);
  };
  return RowCall(type, {number}, round, kMonotone);
}

Result<NodePtr> RoundToWhole(const NodePtr& value, Rounding rounding) {
  const char* name = rounding == Rounding::kFloor ? "floor" : "ceil";
  ARROW_ASSIGN_OR_RAISE(NodePtr number, AsNumber(value, name));
  const TypePtr type = number->type;
  if (IsFloat(*type)) number = Call(type, {number}, ArrowKernel(name), kInfallibleMonotone);
  if (type->id() != Type::DECIMAL128) return Cast(number, arrow::int64());
  if (DigitsOf(*type).scale == 0) return number;
  return RowCall(
      BoundedDecimal(DigitsOf(*type).whole() + 1, 0, 0), {number},
      [rounding](const Row& row) { return RoundExact(row, 0, 0, rounding); }, kMonotone);
}

}  // namespace lakefeed::expr
