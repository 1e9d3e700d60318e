#include "lakefeed/expr/ranges.h"

#include <algorithm>
#include <limits>

#include "lakefeed/expr/evaluate.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

constexpr size_t kMaxMemoEntries = 4096;

/// A superset of the values that a node takes. Conditions range from FALSE to TRUE.
struct Range {
  ScalarPtr min;  ///< A null pointer is no bound. Neither is ever NULL or NaN.
  ScalarPtr max;
  bool ordinary = false;  ///< Values other than NULL and NaN.
  bool nan = false;
  bool null = false;

  bool any() const { return ordinary || nan; }
};

Range Anything(const arrow::DataType& type) {
  return {.ordinary = true, .nan = IsFloat(type), .null = true};
}

Range Only(const ScalarPtr& value) {
  if (!value->is_valid) return {.null = true};
  if (IsNan(*value)) return {.nan = true};
  if (arrow::is_nested(value->type->id())) return {.ordinary = true};
  return {.min = value, .max = value, .ordinary = true};
}

Range Truths(bool can_be_true, bool can_be_false, bool null) {
  static const ScalarPtr kTrue = arrow::MakeScalar(true);
  static const ScalarPtr kFalse = arrow::MakeScalar(false);
  return {.min = can_be_false ? kFalse : kTrue,
          .max = can_be_true ? kTrue : kFalse,
          .ordinary = can_be_true || can_be_false,
          .null = null};
}

bool Has(const Range& condition, bool truth) {
  const ScalarPtr& bound = truth ? condition.max : condition.min;
  return condition.ordinary && (!bound || As<arrow::BooleanScalar>(*bound).value == truth);
}

bool MayBeBelow(const ScalarPtr& min, const ScalarPtr& max) {
  return !min || !max || Order(*min, *max) < 0;
}

bool MayReach(const ScalarPtr& min, const ScalarPtr& max) {
  return !min || !max || Order(*min, *max) <= 0;
}

void Include(Range& range, const Range& more) {
  if (more.ordinary) {
    if (!range.ordinary || (range.min && MayBeBelow(more.min, range.min))) range.min = more.min;
    if (!range.ordinary || (range.max && MayBeBelow(range.max, more.max))) range.max = more.max;
  }
  range.ordinary |= more.ordinary;
  range.nan |= more.nan;
  range.null |= more.null;
}

Range OfColumn(const ColumnRange& column, const arrow::DataType& type) {
  if (type.id() == Type::NA) return {.null = true};
  if (!column.may_have_values) return {.null = column.may_have_nulls};
  Range range{
      .ordinary = true, .nan = IsFloat(type) && column.may_have_nan, .null = column.may_have_nulls};
  int nan_bounds = 0;
  const auto bound = [&](const ScalarPtr& value) -> ScalarPtr {
    if (!value || !value->is_valid || arrow::is_nested(type.id()) || !value->type->Equals(type)) {
      return nullptr;
    }
    if (!IsNan(*value)) return value;
    ++nan_bounds;
    return nullptr;
  };
  range.min = bound(column.min);
  range.max = bound(column.max);
  // Bounds that contradict each other are damaged, and prove nothing.
  if (!MayReach(range.min, range.max)) range.min = range.max = nullptr;
  range.nan |= nan_bounds > 0;
  range.ordinary = nan_bounds < 2;
  return range;
}

Range OfComparison(const Node& node, const Range& a, const Range& b) {
  const bool both = a.ordinary && b.ordinary;
  bool less = both && MayBeBelow(a.min, b.max);
  bool greater = both && MayBeBelow(b.min, a.max);
  bool equal = both && MayReach(a.min, b.max) && MayReach(b.min, a.max);
  bool unordered = false;
  if (node.nan_order == NanOrder::kHighest) {
    less |= a.ordinary && b.nan;
    greater |= a.nan && b.ordinary;
    equal |= a.nan && b.nan;
  } else {
    unordered = (a.nan && b.any()) || (b.nan && a.any());
  }
  const bool null = a.null || b.null;
  switch (node.comparison) {
    case Comparison::kEqual:
      return Truths(equal, less || greater || unordered, null);
    case Comparison::kNotEqual:
      return Truths(less || greater || unordered, equal, null);
    case Comparison::kLess:
      return Truths(less, equal || greater || unordered, null);
    case Comparison::kLessOrEqual:
      return Truths(less || equal, greater || unordered, null);
    case Comparison::kGreater:
      return Truths(greater, less || equal || unordered, null);
    default:
      return Truths(greater || equal, less || unordered, null);
  }
}

Range OfLookup(const arrow::ScalarVector& members, const Range& value) {
  const auto first = std::ranges::partition_point(
      members, [&](const ScalarPtr& member) { return !MayReach(value.min, member); });
  const bool hit = value.ordinary && first != members.end() && MayReach(*first, value.max);
  const bool miss = value.ordinary && (!hit || MayBeBelow(value.min, value.max));
  return Truths(hit, miss || value.nan, value.null);
}

/// The one value of an argument, or a null pointer. A strict call's NULLs are counted apart.
ScalarPtr SoleValue(const Range& range, const TypePtr& type, const Traits& traits) {
  if (!range.any()) return arrow::MakeNullScalar(type);
  if (range.null && !traits.strict) return nullptr;
  if (range.nan) {
    if (range.ordinary) return nullptr;
    return arrow::MakeScalar(type, std::numeric_limits<double>::quiet_NaN()).ValueOr(nullptr);
  }
  if (!range.min || !range.max || Order(*range.min, *range.max) != 0) return nullptr;
  if (traits.sees_sign_of_zero && IsFloat(*type)) {
    const ScalarPtr zero = arrow::MakeScalar(type, 0.0).ValueOr(nullptr);
    if (!zero || Order(*range.min, *zero) == 0) return nullptr;
  }
  return range.min;
}

/// A null pointer if an argument is one, or if the call fails.
ScalarPtr ResultAt(const Node& call, const arrow::ScalarVector& args) {
  std::string key;
  for (const ScalarPtr& arg : args) {
    if (!arg) return nullptr;
    key += arg->is_valid ? fmt::format("{}:{}", BytesOf(*arg).size(), BytesOf(*arg)) : "-";
  }
  Memo& memo = *call.memo;
  {
    const std::scoped_lock lock(memo.mutex);
    if (const auto it = memo.results.find(key); it != memo.results.end()) return it->second;
  }
  const auto result = ApplyKernel(call, Datums(args.begin(), args.end()));
  ScalarPtr value = result.ok() ? result->scalar() : nullptr;
  const std::scoped_lock lock(memo.mutex);
  if (memo.results.size() < kMaxMemoEntries) memo.results.emplace(std::move(key), value);
  return value;
}

class Analysis {
 public:
  explicit Analysis(const RangeLookup& columns) : columns_(columns) {}

  Range Of(const Node& node) const {
    switch (node.op) {
      case Op::kConstant:
        return Only(node.value);
      case Op::kColumn:
        return OfColumn(columns_(node.path), *node.type);
      case Op::kAnd:
      case Op::kOr:
        return OfJunction(node);
      case Op::kNot: {
        const Range range = Of(*node.args[0]);
        return Truths(Has(range, false), Has(range, true), range.null);
      }
      case Op::kIsNull: {
        const Range range = Of(*node.args[0]);
        return Truths(range.null, range.any(), false);
      }
      case Op::kCompare:
        return OfComparison(node, Of(*node.args[0]), Of(*node.args[1]));
      case Op::kIn:
        return OfLookup(node.members, Of(*node.args[0]));
      case Op::kCase:
        return OfCase(node);
      case Op::kCoalesce:
        return OfCoalesce(node);
      default:
        return OfCall(node);
    }
  }

 private:
  Range OfJunction(const Node& node) const {
    const bool decisive = node.op == Op::kOr;
    bool decided = false;
    bool undecided = true;
    bool null = false;
    for (const NodePtr& arg : node.args) {
      const Range range = Of(*arg);
      decided |= Has(range, decisive);
      undecided &= Has(range, !decisive);
      null = range.null || (null && Has(range, !decisive));
      if (!undecided && !null) break;
    }
    return decisive ? Truths(decided, undecided, null) : Truths(undecided, decided, null);
  }

  Range OfCase(const Node& node) const {
    Range range;
    for (size_t i = 0; i + 1 < node.args.size(); i += 2) {
      const Range condition = Of(*node.args[i]);
      if (Has(condition, true)) Include(range, Of(*node.args[i + 1]));
      if (!Has(condition, false) && !condition.null) return range;
    }
    Include(range, Of(*node.args.back()));
    return range;
  }

  Range OfCoalesce(const Node& node) const {
    Range range;
    for (const NodePtr& arg : node.args) {
      range.null = false;
      Include(range, Of(*arg));
      if (!range.null) break;
    }
    return range;
  }

  Range OfCall(const Node& node) const {
    arrow::ScalarVector soles;
    arrow::ScalarVector mins;
    arrow::ScalarVector maxes;
    bool null = false;
    bool nan = false;
    for (const NodePtr& arg : node.args) {
      const Range range = Of(*arg);
      if (node.traits.strict && !range.any()) return {.null = true};
      soles.push_back(SoleValue(range, arg->type, node.traits));
      mins.push_back(range.ordinary ? range.min : nullptr);
      maxes.push_back(range.ordinary ? range.max : nullptr);
      null |= range.null;
      nan |= range.nan;
    }
    if (const ScalarPtr value = ResultAt(node, soles)) {
      Range range = Only(value);
      range.null |= null && node.traits.strict;
      return range;
    }
    if (!node.traits.monotone) return Anything(*node.type);
    return {.min = ResultAt(node, mins),
            .max = ResultAt(node, maxes),
            .ordinary = true,
            .nan = nan && IsFloat(*node.type),
            .null = null};
  }

  const RangeLookup& columns_;
};

}  // namespace

bool RangeHasTrue(const Node& predicate, const RangeLookup& columns) {
  return Has(Analysis(columns).Of(predicate), true);
}

}  // namespace lakefeed::expr
