#include "lakefeed/expr/intervals.h"

#include <algorithm>
#include <chrono>

#include "lakefeed/core/calendar.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/expr/times.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

namespace chrono = std::chrono;

constexpr int64_t kMaxMonths = 12 * 10'000;

bool IsMonths(const Node& node) { return node.type->id() == Type::INTERVAL_MONTHS; }

/// The microseconds in one step of a time, or of an interval of days or less.
int64_t StepOf(const arrow::DataType& type) {
  if (type.id() == Type::DATE32) return kMicrosPerDay;
  const bool seconds =
      type.id() == Type::DURATION && As<arrow::DurationType>(type).unit() != arrow::TimeUnit::MICRO;
  return seconds ? kMicrosPerSecond : 1;
}

/// Each argument times its factor, summed, in the steps of `type`.
NodePtr Weighted(const TypePtr& type, const Nodes& args, std::vector<int64_t> factors,
                 Traits traits) {
  for (size_t i = 0; i < args.size(); ++i) factors[i] *= StepOf(*args[i]->type);
  const auto sum = [factors, step = StepOf(*type)](const Row& row) {
    arrow::Decimal256 total;
    for (size_t i = 0; i < row.size(); ++i) total += row.Decimal(i) * factors[i];
    return Cell(arrow::Decimal256(step == 1 ? total : total / step));
  };
  return RowCall(type, args, sum, traits);
}

// A day that the new month lacks becomes its last.
Result<Cell> AddMonths(const Row& row) {
  ARROW_ASSIGN_OR_RAISE(const int64_t micros, MicrosOf(row));
  const int64_t days = FloorDivide(micros, kMicrosPerDay);
  const chrono::year_month_day from{chrono::sys_days(chrono::days(days))};
  const chrono::year_month month =
      from.year() / from.month() +
      chrono::months(std::clamp(row.Integer(1), -kMaxMonths, kMaxMonths));
  const chrono::sys_days to = month / std::min(from.day(), (month / chrono::last).day());
  return Cell((micros + ((to.time_since_epoch().count() - days) * kMicrosPerDay)) /
              StepOf(row.type(0)));
}

NodePtr Shifted(const NodePtr& time, const NodePtr& interval) {
  const bool date = time->type->id() == Type::DATE32;
  // The last days of a month land on one day, where their times may be in any order.
  if (IsMonths(*interval)) {
    return RowCall(time->type, {time, interval}, AddMonths, {.monotone = date});
  }
  const bool gains_time = date && !interval->type->Equals(DaysType());
  return Weighted(gains_time ? InstantType() : time->type, {time, interval}, {1, 1}, kMonotone);
}

NodePtr Scaled(const NodePtr& interval, const NodePtr& factor) {
  const auto multiply = [step = StepOf(*interval->type)](const Row& row) {
    return Cell(arrow::Decimal256(row.Decimal(0) * row.Decimal(1) * step));
  };
  return RowCall(IsMonths(*interval) ? interval->type : DayTimeType(), {interval, factor},
                 multiply);
}

}  // namespace

Result<NodePtr> IntervalArithmetic(Operator op, const NodePtr& left, const NodePtr& right) {
  const arrow::DataType& a = *left->type;
  const arrow::DataType& b = *right->type;
  const bool adds = op == Operator::kAdd;
  if (op == Operator::kMultiply && IsInterval(a) && IsInteger(b)) return Scaled(left, right);
  if (op == Operator::kMultiply && IsInteger(a) && IsInterval(b)) return Scaled(right, left);
  if (op > Operator::kSubtract) return NodePtr();
  if (IsTime(a) && IsInterval(b)) return Shifted(left, adds ? right : NegateInterval(right));
  if (adds && IsInterval(a) && IsTime(b)) return Shifted(right, left);
  TypePtr type;
  if (IsInterval(a) && IsInterval(b)) type = CommonType(left->type, right->type);
  if (!adds && IsTime(a) && IsTime(b)) {
    type = a.id() == Type::DATE32 && b.id() == Type::DATE32 ? DaysType() : DayTimeType();
  }
  return type ? Weighted(type, {left, right}, {1, adds ? 1 : -1}, {}) : NodePtr();
}

NodePtr NegateInterval(const NodePtr& interval) {
  return Weighted(interval->type, {interval}, {-1}, {});
}

}  // namespace lakefeed::expr
