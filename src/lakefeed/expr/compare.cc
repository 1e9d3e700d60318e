#include "lakefeed/expr/compare.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>

#include <arrow/compute/api_scalar.h>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/text.h"
#include "lakefeed/expr/cast.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/expr/logic.h"
#include "lakefeed/expr/numbers.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

// In the order of Comparison.
constexpr std::array<const char*, 6> kFunctions = {"equal",      "not_equal", "less",
                                                   "less_equal", "greater",   "greater_equal"};

Result<Datum> CompareValues(Comparison comparison, NanOrder nan_order, const Datums& args) {
  const char* function = kFunctions.at(static_cast<size_t>(comparison));
  ARROW_ASSIGN_OR_RAISE(Datum result, Compute(function, args));
  if (!IsFloat(*args[0].type()) || nan_order == NanOrder::kUnordered) return result;
  // Where NaN is involved, the operands rank as their answers to is_nan do.
  ARROW_ASSIGN_OR_RAISE(const Datum left, Compute("is_nan", {args[0]}));
  ARROW_ASSIGN_OR_RAISE(const Datum right, Compute("is_nan", {args[1]}));
  ARROW_ASSIGN_OR_RAISE(const Datum either, Compute("or", {left, right}));
  if (either.is_array() && arrow::BooleanArray(either.array()).true_count() == 0) return result;
  ARROW_ASSIGN_OR_RAISE(const Datum ranked, Compute(function, {left, right}));
  return Compute("if_else", {either, ranked, result});
}

/// Reads a text literal as what it is compared with, keeping all that it says.
Result<NodePtr> ReadLiteral(const NodePtr& text, const TypePtr& like) {
  if (IsExact(*like)) {
    const auto number = NumberLiteral(Strip(BytesOf(*text->value)));
    const bool suffixed = Lower(BytesOf(*text->value)).find_first_of("yslfd") != std::string::npos;
    if (number.ok() && !suffixed) return number;
  }
  const TypePtr type = like->id() == Type::DATE32 ? WallClockType() : like;
  ARROW_ASSIGN_OR_RAISE(NodePtr value, Cast(text, type));
  if (IsLiteral(*value)) return value;
  return Fail(ErrorKind::kUsage, "'{}' is not a valid {}", Excerpt(BytesOf(*text->value)),
              SqlName(*like));
}

/// The literal as a value of `type` if that loses nothing, so that the column need not be cast.
Result<NodePtr> Adopt(NodePtr literal, const TypePtr& type, NanOrder nan_order) {
  if (literal->type->Equals(*type) || type->id() == Type::NA) return literal;
  if (literal->type->id() == Type::STRING) {
    ARROW_ASSIGN_OR_RAISE(literal, ReadLiteral(literal, type));
  }
  const arrow::DataType& from = *literal->type;
  const bool floats = IsFloat(from) || IsFloat(*type);
  if (!(IsNumber(from) && IsNumber(*type)) && !(IsTime(from) && IsTime(*type))) return literal;
  if (floats && nan_order == NanOrder::kUnordered) return literal;
  if (type->id() == Type::FLOAT) {
    // A float takes 0.1, whose digits it gives back, but not 16777217.
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, ToArray(literal->value, 1));
    ARROW_ASSIGN_OR_RAISE(const Converted converted, Convert(values, type));
    if (converted.rounded > 0 || !converted.misfit_rows.empty()) return literal;
    ARROW_ASSIGN_OR_RAISE(ScalarPtr value, converted.values->GetScalar(0));
    return Constant(std::move(value));
  }
  ARROW_ASSIGN_OR_RAISE(const NodePtr cast, Cast(literal, type, CastMode::kExact));
  return IsLiteral(*cast) ? cast : literal;
}

/// Both operands in one type.
Result<Nodes> Comparable(NodePtr left, NodePtr right, NanOrder nan_order) {
  if (IsLiteral(*right) && !IsLiteral(*left)) {
    ARROW_ASSIGN_OR_RAISE(right, Adopt(right, left->type, nan_order));
  } else if (IsLiteral(*left) && !IsLiteral(*right)) {
    ARROW_ASSIGN_OR_RAISE(left, Adopt(left, right->type, nan_order));
  }
  TypePtr type = CommonType(left->type, right->type);
  if (!type || arrow::is_nested(type->id()) || type->id() == Type::INTERVAL_MONTHS) {
    return Fail(ErrorKind::kUsage, "cannot compare {} with {}", SqlName(*left->type),
                SqlName(*right->type));
  }
  if (type->id() == Type::NA) type = arrow::boolean();
  if (type->id() == Type::DECIMAL128) {
    const int scale = std::max(DigitsOf(*left->type).scale, DigitsOf(*right->type).scale);
    if (DigitsOf(*type).scale < scale) type = arrow::decimal256(2 * kMaxDecimalDigits, scale);
  }
  ARROW_ASSIGN_OR_RAISE(left, Cast(left, type));
  ARROW_ASSIGN_OR_RAISE(right, Cast(right, type));
  return Nodes{left, right};
}

NodePtr CompareAlike(Comparison comparison, Nodes operands, NanOrder nan_order) {
  return Finish(
      {.op = Op::kCompare,
       .type = arrow::boolean(),
       .args = std::move(operands),
       .comparison = comparison,
       .nan_order = nan_order,
       .kernel = [=](const Datums& args) { return CompareValues(comparison, nan_order, args); }});
}

Result<NodePtr> InSet(const NodePtr& value, arrow::ScalarVector members) {
  std::ranges::sort(members, [](const auto& a, const auto& b) { return Order(*a, *b) < 0; });
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(value->type));
  ARROW_RETURN_NOT_OK(builder->AppendScalars(members));
  for (const ScalarPtr& member : members) {
    if (!IsFloat(*value->type)) break;
    // Arrow looks floats up by their bits, and zero has two spellings.
    ARROW_ASSIGN_OR_RAISE(const Datum negated, Compute("negate", {member}));
    if (Order(*member, *negated.scalar()) == 0) {
      ARROW_RETURN_NOT_OK(builder->AppendScalar(*negated.scalar()));
    }
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr set, builder->Finish());
  using Options = arrow::compute::SetLookupOptions;
  return Finish(
      {.op = Op::kIn,
       .type = arrow::boolean(),
       .args = {value},
       .members = std::move(members),
       .kernel = ArrowKernel("is_in", std::make_shared<Options>(set, Options::EMIT_NULL))});
}

}  // namespace

Result<NodePtr> Compare(Comparison comparison, const NodePtr& left, const NodePtr& right,
                        NanOrder nan_order) {
  ARROW_ASSIGN_OR_RAISE(Nodes operands, Comparable(left, right, nan_order));
  return CompareAlike(comparison, std::move(operands), nan_order);
}

Result<NodePtr> NullSafeEqual(const NodePtr& left, const NodePtr& right) {
  if (right->type->id() == Type::NA) return IsNull(left);
  ARROW_ASSIGN_OR_RAISE(const NodePtr equal, Compare(Comparison::kEqual, left, right));
  return Coalesce({equal, Junction(Op::kAnd, {IsNull(left), IsNull(right)})});
}

Result<NodePtr> In(const NodePtr& value, const Nodes& candidates) {
  // One lookup for each type that the literals are compared in; usually that is only the value's.
  std::map<std::string, std::pair<NodePtr, arrow::ScalarVector>> sets;
  Nodes tests;
  for (const NodePtr& candidate : candidates) {
    ARROW_ASSIGN_OR_RAISE(Nodes pair, Comparable(value, candidate, NanOrder::kHighest));
    if (IsLiteral(*pair[1]) && !IsNan(*pair[1]->value)) {
      auto& [operand, members] = sets[pair[0]->type->fingerprint()];
      operand = pair[0];
      members.push_back(pair[1]->value);
    } else {
      tests.push_back(CompareAlike(Comparison::kEqual, std::move(pair), NanOrder::kHighest));
    }
  }
  for (auto& [type, set] : sets) {
    ARROW_ASSIGN_OR_RAISE(NodePtr test, InSet(set.first, std::move(set.second)));
    tests.insert(tests.begin(), std::move(test));
  }
  return Junction(Op::kOr, tests);
}

Result<NodePtr> EqualsNan(const NodePtr& value) {
  const NodePtr nan = Constant(arrow::MakeScalar(std::numeric_limits<double>::quiet_NaN()));
  return Compare(Comparison::kEqual, value, nan);
}

Result<NodePtr> Extreme(Comparison comparison, const Nodes& values) {
  ARROW_ASSIGN_OR_RAISE(const Nodes operands, ToCommonType(values, "greatest or least"));
  const TypePtr& type = operands.front()->type;
  ARROW_RETURN_NOT_OK(Comparable(operands[0], operands[1], NanOrder::kHighest));
  if (type->id() == Type::NA) return Null(type);
  const auto kernel = [comparison](const Datums& args) -> Result<Datum> {
    Datum best = args.front();
    for (size_t i = 1; i < args.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const Datum wins,
                            CompareValues(comparison, NanOrder::kHighest, {args[i], best}));
      ARROW_ASSIGN_OR_RAISE(const Datum winner, Compute("if_else", {wins, args[i], best}));
      ARROW_ASSIGN_OR_RAISE(best, Compute("coalesce", {winner, best, args[i]}));
    }
    return best;
  };
  return Call(type, operands, kernel, {.may_fail = false, .strict = false});
}

}  // namespace lakefeed::expr
