#include "lakefeed/history/load/comparer.h"

#include <algorithm>

namespace lakefeed::history {
namespace {

// Rows are confirmed by content here too, so reading more of them than needed repeats nothing.
Result<Changes> DetectByCursor(const Session& session, const IndexFacts& index, Comparer& comparer,
                               const TrackedColumn& cursor) {
  if (!TrustsVersions(session, index)) return comparer.CompareAllRows(Unread::kKeptWithoutVersion);
  // Without a key, a row version cannot tell a new row from its older twin.
  const bool usable = index.watermark_column == cursor.name &&
                      session.options.detect != Detect::kCompare &&
                      (!session.plan.key.empty() || !IsRowVersion(session, cursor));
  if (!usable) return comparer.CompareAllRows(Unread::kKept);
  return comparer.CompareFrom({cursor.column.column, index.watermark});
}

Plan WithoutAddedColumns(const Session& session) {
  Plan before = session.plan;
  for (ColumnPlan& column : before.columns) {
    if (column.added) column.source.reset();
  }
  return before;
}

// Without a key, a row that is stored differently from now on would be taken for a new one.
Result<Changes> DetectAfterReshaping(const Session& session, Comparer& comparer) {
  if (!session.plan.respelled) {
    ARROW_ASSIGN_OR_RAISE(Changes changes, comparer.CompareAllRows(Unread::kKept));
    ARROW_ASSIGN_OR_RAISE(const int64_t new_in_old_columns,
                          comparer.CountNewRows(WithoutAddedColumns(session)));
    if (new_in_old_columns == changes.differences.tally.inserted) return changes;
  }
  if (session.options.accept_changes) return comparer.CompareExactly();
  return Fail(
      ErrorKind::kUsage,
      "rows that are already stored now read differently, and there is no key to match them "
      "by; add --accept-changes for a full load, after which rows that the source has purged "
      "are no longer current");
}

}  // namespace

bool Changes::any() const {
  const Tally& tally = differences.tally;
  return tally.inserted + tally.updated + tally.deleted > 0;
}

Status RowsMoved() {
  return Fail(ErrorKind::kInterrupted, "rows moved while they were read; run again");
}

bool IsRowVersion(const Session& session, const TrackedColumn& tracked) {
  const int column = tracked.column.column;
  return column == db::kRowVersion || session.source->relation().columns[column].is_row_version;
}

bool TrustsVersions(const Session& session, const IndexFacts& index) {
  return index.fingerprint == session.plan.fingerprint && !session.source_went_back;
}

Result<Changes> DetectChanges(const Session& session, const IndexFacts& index, Comparer& comparer) {
  const Plan& plan = session.plan;
  // A key's old spelling needs a marker, in every mode.
  if (!plan.cursor || plan.key_respelled) return comparer.CompareExactly();
  if (plan.key.empty() &&
      (plan.respelled || std::ranges::any_of(plan.columns, &ColumnPlan::added))) {
    return DetectAfterReshaping(session, comparer);
  }
  ARROW_ASSIGN_OR_RAISE(Changes changes, DetectByCursor(session, index, comparer, *plan.cursor));
  if (session.options.mode != Mode::kSimpleDeltaCheck) return changes;
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, session.source->Count(plan.settings.shape.filter));
  if (rows == index.live_rows + changes.differences.tally.inserted) return changes;
  return comparer.CompareExactly();
}

}  // namespace lakefeed::history
