#include "lakefeed/sync/copy/sink_plan.h"

#include <algorithm>
#include <array>

#include "lakefeed/core/calendar.h"
#include "lakefeed/sync/rows/columns.h"

namespace lakefeed::sync {
namespace {

using db::Merging;

constexpr const char* kSyncedColumn = "_synced_at";
constexpr const char* kDeletedColumn = "deleted_at";

// In the order of CopyMode.
constexpr std::array kMergings = {
    Merging::kReplaceByKey, Merging::kInsert,           Merging::kUpdateByKey, Merging::kInsert,
    Merging::kReplaceByKey, Merging::kReplaceAllStaged, Merging::kReplaceAll};

bool NeedsKey(Merging merging) {
  return merging == Merging::kReplaceByKey || merging == Merging::kUpdateByKey;
}

Status PlanKey(const TableSpec& spec, const db::Source& source,
               const std::vector<db::ScanColumn>& scanned, const Projection& projection,
               CopyPlan& plan) {
  const db::Relation& relation = source.relation();
  Names own_names;
  bool kept_apart = true;
  for (const std::string& name : spec.load.key.value_or(relation.key)) {
    const auto column = FindColumn(relation, spec, name, "primary_key");
    const auto found =
        column.ok() ? std::ranges::find(scanned, *column, &db::ScanColumn::column) : scanned.end();
    const bool is_written =
        found != scanned.end() && ValueFor(spec.load.shape.masks, name) != "null";
    if (!is_written && !spec.load.key && !NeedsKey(plan.sink.merging)) {
      plan.key.clear();
      plan.sink.key.clear();
      return Status::OK();
    }
    if (spec.load.key) ARROW_RETURN_NOT_OK(column.status());
    if (!is_written) {
      return Fail(ErrorKind::kUsage,
                  "the key column '{}' is left out; copy it, or give another primary_key", name);
    }
    const size_t position = found - scanned.begin();
    if (Contains(plan.sink.key, projection.columns()[position].name)) continue;
    plan.key.push_back(*found);
    plan.sink.key.push_back(projection.columns()[position].name);
    own_names.push_back(relation.columns[found->column].name);
    kept_apart &= projection.KeepsApart(position);
  }
  plan.sink.key_is_unique = !own_names.empty() && kept_apart && relation.key_spans_rows &&
                            source.isolation() != db::Isolation::kNone &&
                            std::ranges::is_permutation(own_names, relation.key);
  return Status::OK();
}

}  // namespace

bool Replaces(CopyMode mode) {
  return mode == CopyMode::kFullRefresh || mode == CopyMode::kAppendStaging;
}

Result<CopyPlan> PlanCopy(CopyMode mode, const TableSpec& spec, const db::Source& source,
                          const std::vector<db::ScanColumn>& scanned, Projection& projection,
                          Context& context) {
  CopyPlan plan{.sink = {.merging = kMergings[static_cast<size_t>(mode)],
                         .drop_extra_columns = spec.drop_extra_columns,
                         .counts_rows = spec.load.max_deletes.has_value()}};
  if (mode != CopyMode::kSnapshot)
    ARROW_RETURN_NOT_OK(PlanKey(spec, source, scanned, projection, plan));
  if (plan.key.empty() && NeedsKey(plan.sink.merging)) {
    plan.sink.merging = Merging::kInsert;
    context.Notice(
        fmt::format("it has no key, so rows are only added{}; give primary_key",
                    mode == CopyMode::kSoftDelete ? ", and none is marked deleted" : ""));
  }
  Names names;
  for (const db::SinkColumn& column : projection.columns()) names.push_back(column.name);
  if (mode == CopyMode::kSnapshot) {
    if (FindName(names, kSyncedColumn)) {
      return Fail(ErrorKind::kUsage,
                  "the mode snapshot writes {} itself; rename or exclude the source's column",
                  kSyncedColumn);
    }
    projection.AddTime(kSyncedColumn, NowMicros());
  }
  if (mode == CopyMode::kSoftDelete) {
    // The source's own marks are kept.
    const auto own = FindName(names, kDeletedColumn);
    if (!own) projection.AddTime(kDeletedColumn, std::nullopt);
    if (!plan.key.empty())
      plan.sink.soft_delete = {own ? names[*own] : kDeletedColumn, NowMicros()};
  }
  plan.sink.columns = projection.columns();
  return plan;
}

}  // namespace lakefeed::sync
