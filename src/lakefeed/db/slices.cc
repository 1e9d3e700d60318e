#include "lakefeed/db/slices.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "lakefeed/core/calendar.h"

namespace lakefeed::db {
namespace {

bool HasRanges(const Column& column) {
  const arrow::Type::type type = column.type->id();
  return !column.is_row_version && (column.type_follows_data || arrow::is_numeric(type) ||
                                    arrow::is_decimal(type) || arrow::is_temporal(type));
}

// Bounds decide only how even the slices are, so they need not be exact; but they must ascend.
Names BoundsBetween(const std::string& low, const std::string& high, int count) {
  Names bounds;
  const auto divide = [&](double from, double to, const auto& print) {
    for (int i = 1; i < count && from < to && std::isfinite(to - from); ++i)
      bounds.push_back(print(from + ((to - from) / count * i)));
  };
  const auto first = ParseIsoTime(low);
  const auto last = ParseIsoTime(high);
  if (const auto from = ParseNumber<double>(low), to = ParseNumber<double>(high); from && to) {
    const bool is_whole = !Contains(low + high, '.');
    divide(*from, *to, [&](double bound) {
      return is_whole ? fmt::format("{:.0f}", std::floor(bound)) : fmt::format("{:.6f}", bound);
    });
  } else if (first && last) {
    const int64_t unit = first->has_time ? kMicrosPerSecond : kMicrosPerDay;
    divide(static_cast<double>(FloorDivide(first->micros, unit)),
           static_cast<double>(FloorDivide(last->micros, unit)), [&](double bound) {
             const auto units = static_cast<int64_t>(std::floor(bound));
             if (!first->has_time) return FormatDate(units);
             return FormatTimestamp(units * unit) + (first->has_zone ? "+00:00" : "");
           });
  }
  bounds.erase(std::ranges::unique(bounds).begin(), bounds.end());
  return bounds;
}

Result<Names> RangesOf(Source& source, Engine engine, int column, int count) {
  ARROW_ASSIGN_OR_RAISE(const Names ends, source.Extremes(column));
  Names slices = {""};
  for (const std::string& bound : ends.empty() ? ends : BoundsBetween(ends[0], ends[1], count)) {
    ARROW_ASSIGN_OR_RAISE(const std::string below, source.Compared(column, "<=", bound));
    slices.back() += (slices.size() > 1 ? " AND " : "") + below;
    ARROW_ASSIGN_OR_RAISE(slices.emplace_back(), source.Compared(column, ">", bound));
  }
  if (slices.size() == 1) return slices;
  // Only an ODBC source knows how its database quotes a name, and a wrong guess can pass for text.
  const std::string& name = source.relation().columns[column].name;
  if (engine == Engine::kOdbc && !Contains(source.relation().key, name)) {
    slices.front() = fmt::format("CASE WHEN NOT ({}) THEN 0 ELSE 1 END = 1", slices.front());
  } else {
    slices.front() += fmt::format(" OR {} IS NULL", QuoteName(engine, name));
  }
  return slices;
}

Result<Names> BestSlices(Source& source, Engine engine, int count, bool shares_snapshot) {
  ARROW_ASSIGN_OR_RAISE(Names own, source.OwnSlices(count, shares_snapshot));
  if (!own.empty()) return own;
  const Relation& relation = source.relation();
  if (relation.key.empty()) return Names{""};
  const auto leading = std::ranges::find(relation.columns, relation.key.front(), &Column::name);
  if (leading == relation.columns.end() || !HasRanges(*leading)) return Names{""};
  return RangesOf(source, engine, static_cast<int>(leading - relation.columns.begin()), count);
}

}  // namespace

Result<Slicing> Slice(Source& source, Engine engine, const SliceRequest& request) {
  Slicing slicing;
  if (request.source_outlives) {
    ARROW_ASSIGN_OR_RAISE(slicing.snapshot, source.ExportSnapshot());
  }
  const bool shares_snapshot = !slicing.snapshot.empty();
  if (request.column) {
    const Column& column = source.relation().columns[*request.column];
    if (!HasRanges(column)) {
      return Fail(ErrorKind::kUsage,
                  "'{}' ({}) cannot be cut into ranges; give a partition column of numbers, dates "
                  "or times",
                  column.name, column.source_type);
    }
    slicing.by_key = Contains(source.relation().key, column.name);
    ARROW_ASSIGN_OR_RAISE(slicing.conditions,
                          RangesOf(source, engine, *request.column, request.count));
  } else if (request.count > 1) {
    slicing.by_key = !shares_snapshot;
    ARROW_ASSIGN_OR_RAISE(slicing.conditions,
                          BestSlices(source, engine, request.count, shares_snapshot));
  }
  return slicing;
}

}  // namespace lakefeed::db
