#include "lakefeed/expr/bits.h"

#include <array>

#include "lakefeed/expr/arithmetic.h"
#include "lakefeed/expr/cast.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

// In the order of BitOperator.
constexpr std::array<const char*, 6> kSymbols = {"&", "|", "^", "<<", ">>", ">>>"};
constexpr std::array<const char*, 3> kFunctions = {"bit_wise_and", "bit_wise_or", "bit_wise_xor"};

Result<NodePtr> AsBits(const NodePtr& value, std::string_view symbol) {
  if (value->type->id() == Type::NA) return Null(arrow::int32());
  if (IsInteger(*value->type)) return value;
  return Fail(ErrorKind::kUsage, "{} needs an integer, not {}", symbol, SqlName(*value->type));
}

// As in Java, the count wraps around at the width of the type.
template <typename Signed>
NodePtr Shift(const NodePtr& value, const NodePtr& count, BitOperator op) {
  using Unsigned = std::make_unsigned_t<Signed>;
  const auto shift = [op](const Row& row) {
    const auto bits = static_cast<Unsigned>(row.Integer(0));
    const auto by = static_cast<Unsigned>(row.Integer(1)) % (8 * sizeof(Signed));
    if (op == BitOperator::kRight) return Cell(row.Integer(0) >> by);
    return Cell(int64_t{static_cast<Signed>(op == BitOperator::kLeft ? bits << by : bits >> by)});
  };
  return RowCall(arrow::CTypeTraits<Signed>::type_singleton(), {value, count}, shift, kInfallible);
}

}  // namespace

Result<NodePtr> Bitwise(const Nodes& args, BitOperator op) {
  const char* symbol = kSymbols.at(static_cast<size_t>(op));
  ARROW_ASSIGN_OR_RAISE(const NodePtr left, AsBits(args[0], symbol));
  ARROW_ASSIGN_OR_RAISE(const NodePtr right, AsBits(args[1], symbol));
  if (op >= BitOperator::kLeft) {
    ARROW_ASSIGN_OR_RAISE(const NodePtr count, AsInt(right, symbol));
    return left->type->id() == Type::INT64 ? Shift<int64_t>(left, count, op)
                                           : Shift<int32_t>(left, count, op);
  }
  ARROW_ASSIGN_OR_RAISE(const Nodes both, ToCommonType({left, right}, symbol));
  return Call(both[0]->type, both, ArrowKernel(kFunctions.at(static_cast<size_t>(op))),
              kInfallible);
}

Result<NodePtr> BitwiseNot(const NodePtr& value) {
  ARROW_ASSIGN_OR_RAISE(const NodePtr bits, AsBits(value, "~"));
  return Call(bits->type, {bits}, ArrowKernel("bit_wise_not"), kInfallible);
}

}  // namespace lakefeed::expr
