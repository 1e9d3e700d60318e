#include "lakefeed/history/load/detect.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "lakefeed/history/load/key_batches.h"
#include "lakefeed/history/load/range_screen.h"
#include "lakefeed/history/load/row_collector.h"

namespace lakefeed::history {
namespace {

// Past this share of the table, reading all of it is cheaper than looking rows up.
constexpr int64_t kMaxFetchedShare = 20;
constexpr int64_t kAlwaysFetched = 1000;

void BeginPhase(const Session& session, const KeyIndex& index, std::string phase) {
  const bool whole_table = session.plan.settings.shape.filter.empty();
  const int64_t estimate = whole_table ? session.source->relation().estimated_rows : 0;
  session.workspace.context.progress().Begin(std::move(phase),
                                             std::max(estimate, index.facts.live_rows));
}

Result<Changes> CompareAllRows(const Session& session, const KeyIndex& index,
                               const Comparison& comparison) {
  const std::vector<EntrySetPtr> sets = index.Sets();
  const bool keyed = !session.plan.key.empty();
  KnownRows known;
  if (keyed) {
    ARROW_ASSIGN_OR_RAISE(known, KnownRows::Build(session.workspace, sets));
  }
  const bool appendable = keyed || comparison.unread != Unread::kDeleted;
  RowCollector rows(session, Shaper::Input::kSourceRows,
                    appendable ? RowCollector::Keep::kRows : RowCollector::Keep::kEntriesOnly,
                    std::move(known));
  BeginPhase(session, index, "Reading rows");
  ARROW_RETURN_NOT_OK(rows.Scan());
  ARROW_ASSIGN_OR_RAISE(Changes changes, rows.Compare("compare", sets, comparison));
  if (appendable && changes.differences.tally.missed > 0) {
    return Fail(ErrorKind::kInterrupted, "two rows had the same hash by chance; run again");
  }
  return changes;
}

/// Lists the keys that `screen` leaves in doubt, and compares their versions with the index's.
Result<Candidates> ListCandidates(const Session& session, const KeyIndex& index,
                                  const RangeScreen& screen) {
  RowCollector keys(session, Shaper::Input::kSourceKeys, RowCollector::Keep::kEntriesOnly);
  db::ScanRequest request = keys.Request();
  std::function<bool(std::string_view)> was_listed;
  if (screen.narrows()) {
    if (screen.dirty().ranges.empty()) {
      const auto none = std::make_shared<EntrySet>(session.workspace.spill);
      return Candidates{none, none};
    }
    request.key_ranges = screen.dirty();
    was_listed = [&](std::string_view key) { return screen.IsDirty(key); };
  }
  BeginPhase(session, index, "Reading keys");
  ARROW_RETURN_NOT_OK(keys.Scan(request));
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr entries, keys.Entries());
  return FindCandidates(session.workspace, index.Sets(), *entries, session.plan.key_schema,
                        was_listed);
}

/// Reads the rows of `wanted`, and compares them with what it has for each. Empty if reading every
/// row would be cheaper, or if some key did not lead back to its row.
Result<std::optional<Changes>> FetchRows(const Session& session, const KeyIndex& index,
                                         const EntrySetPtr& wanted, std::string_view method) {
  const Plan& plan = session.plan;
  std::vector<db::ScanColumn> key;
  arrow::FieldVector raw_fields;
  for (const int position : plan.key) {
    key.push_back(plan.columns[position].source.value_or(db::ScanColumn()));
    raw_fields.push_back(plan.columns[position].field->WithType(key.back().type));
  }
  const int64_t count = wanted->size();
  if (count > std::max(kAlwaysFetched, index.facts.live_rows / kMaxFetchedShare) ||
      (count > 0 && !session.source->CanFetchBy(key))) {
    return std::nullopt;
  }
  session.workspace.context.progress().Begin("Fetching changed rows", count);
  RowCollector rows(session, Shaper::Input::kSourceRows, RowCollector::Keep::kRows);
  const auto fetch = [&](const BatchPtr& keys) {
    db::RowStreams streams;
    ARROW_ASSIGN_OR_RAISE(streams.emplace_back(), session.source->Fetch(rows.Request(), key, keys));
    return rows.Read(std::move(streams));
  };
  ARROW_RETURN_NOT_OK(
      ForEachKeyBatch(*wanted, arrow::schema(raw_fields), session.workspace.budget, fetch));
  auto changes = rows.Compare(method, {&wanted, 1}, {.unread = Unread::kExpected});
  // Keys that the database finds equal and we do not can bring one row twice.
  if (IsKind(changes.status(), ErrorKind::kData)) return std::nullopt;
  ARROW_RETURN_NOT_OK(changes.status());
  if (changes->differences.tally.missed > 0) return std::nullopt;
  return std::move(*changes);
}

/// Empty if every row must be compared after all.
Result<std::optional<Changes>> CompareVersions(const Session& session, const KeyIndex& index) {
  RangeScreen screen(session, index.facts);
  ARROW_RETURN_NOT_OK(screen.Begin());
  const auto began = std::chrono::steady_clock::now();
  ARROW_ASSIGN_OR_RAISE(const Candidates candidates, ListCandidates(session, index, screen));
  const double list_seconds = SecondsSince(began);
  ARROW_ASSIGN_OR_RAISE(
      std::optional<Changes> changes,
      FetchRows(session, index, candidates.to_fetch, screen.narrows() ? "digest" : "version"));
  if (!changes) return std::nullopt;
  changes->differences.gone = candidates.gone;
  Tally& tally = changes->differences.tally;
  tally.deleted = candidates.gone->size();
  if (screen.narrows() && screen.rows() != index.facts.live_rows + tally.inserted - tally.deleted) {
    return std::nullopt;
  }
  ARROW_ASSIGN_OR_RAISE(changes->range_digests, screen.End(list_seconds));
  return changes;
}

// Rows that memory is too small to recognise would all be spooled. A table, unlike a query, reads
// the same a second time, so the few that changed can be fetched afterwards instead.
bool CanCompareThenFetch(const Session& session, const KeyIndex& index) {
  const Plan& plan = session.plan;
  const auto stored_as_read = [&](int position) {
    const ColumnPlan& column = plan.columns[position];
    return column.source && !column.trim && column.source->type->Equals(column.field->type());
  };
  return !KnownRows::CanCover(session.workspace.budget, index.facts.live_rows) &&
         !session.source->relation().key.empty() && !plan.key.empty() &&
         plan.schema_changes.empty() && std::ranges::all_of(plan.key, stored_as_read);
}

/// Empty if too many rows changed.
Result<std::optional<Changes>> CompareThenFetch(const Session& session, const KeyIndex& index) {
  RowCollector rows(session, Shaper::Input::kSourceRows, RowCollector::Keep::kEntriesOnly);
  BeginPhase(session, index, "Reading rows");
  ARROW_RETURN_NOT_OK(rows.Scan());
  ARROW_ASSIGN_OR_RAISE(Changes changes,
                        rows.Compare("compare", index.Sets(), {.list_missed = true}));
  Differences& differences = changes.differences;
  ARROW_ASSIGN_OR_RAISE(std::optional<Changes> fetched,
                        FetchRows(session, index, differences.to_fetch, "compare"));
  if (!fetched) return std::nullopt;
  changes.spool = fetched->spool;
  differences.changed_rows = std::move(fetched->differences.changed_rows);
  return changes;
}

Result<Changes> DetectExactly(const Session& session, const KeyIndex& index) {
  std::optional<Changes> changes;
  if (session.plan.by_version && TrustsVersions(session, index)) {
    ARROW_ASSIGN_OR_RAISE(changes, CompareVersions(session, index));
  } else if (CanCompareThenFetch(session, index)) {
    ARROW_ASSIGN_OR_RAISE(changes, CompareThenFetch(session, index));
  }
  if (changes) return std::move(*changes);
  return CompareAllRows(session, index, {.unread = Unread::kDeleted});
}

// Rows are confirmed by content here too, so reading more of them than needed repeats nothing.
Result<Changes> DetectByCursor(const Session& session, const KeyIndex& index,
                               const TrackedColumn& cursor) {
  if (!TrustsVersions(session, index)) {
    return CompareAllRows(session, index, {.unread = Unread::kKeptWithoutVersion});
  }
  // Without a key, a row version cannot tell a new row from its older twin.
  const bool usable = index.facts.watermark_column == cursor.name &&
                      session.options.detect != Detect::kCompare &&
                      (!session.plan.key.empty() || cursor.column.column != db::kRowVersion);
  if (!usable) return CompareAllRows(session, index, {.unread = Unread::kKept});
  RowCollector rows(session, Shaper::Input::kSourceRows, RowCollector::Keep::kRows);
  session.workspace.context.progress().Begin("Reading new rows", 0);
  db::ScanRequest request = rows.Request();
  request.cursor = {cursor.column.column, index.facts.watermark};
  ARROW_RETURN_NOT_OK(rows.Scan(request));
  return rows.Compare("cursor", index.Sets(), {.unread = Unread::kKept});
}

/// Whether the `found` new rows are all that is new in the columns that the last load had too.
Result<bool> NewInOldColumns(const Session& session, const KeyIndex& index, int64_t found) {
  Plan before = session.plan;
  for (ColumnPlan& column : before.columns) {
    if (column.added) column.source.reset();
  }
  RowCollector rows(session, Shaper::Input::kSourceRows, RowCollector::Keep::kEntriesOnly, {},
                    &before);
  ARROW_RETURN_NOT_OK(rows.Scan());
  ARROW_ASSIGN_OR_RAISE(const Changes changes,
                        rows.Compare("compare", index.Sets(), {.unread = Unread::kKept}));
  return changes.differences.tally.inserted == found;
}

// Without a key, a row that is stored differently from now on would be taken for a new one.
Result<Changes> DetectAfterReshaping(const Session& session, const KeyIndex& index) {
  if (!session.plan.respelled) {
    ARROW_ASSIGN_OR_RAISE(Changes changes,
                          CompareAllRows(session, index, {.unread = Unread::kKept}));
    ARROW_ASSIGN_OR_RAISE(const bool safe,
                          NewInOldColumns(session, index, changes.differences.tally.inserted));
    if (safe) return changes;
  }
  if (session.options.accept_changes) return DetectExactly(session, index);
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

bool TrustsVersions(const Session& session, const KeyIndex& index) {
  return index.facts.fingerprint == session.plan.fingerprint && !session.source_went_back;
}

Result<Changes> DetectChanges(const Session& session, const KeyIndex& index) {
  const Plan& plan = session.plan;
  // A key's old spelling needs a marker, in every mode.
  if (!plan.cursor || plan.key_respelled) return DetectExactly(session, index);
  if (plan.key.empty() &&
      (plan.respelled || std::ranges::any_of(plan.columns, &ColumnPlan::added))) {
    return DetectAfterReshaping(session, index);
  }
  ARROW_ASSIGN_OR_RAISE(Changes changes, DetectByCursor(session, index, *plan.cursor));
  if (session.options.mode != Mode::kSimpleDeltaCheck) return changes;
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, session.source->Count(plan.settings.shape.filter));
  if (rows == index.facts.live_rows + changes.differences.tally.inserted) return changes;
  return DetectExactly(session, index);
}

Result<Changes> CompleteCopy(const Session& session, const KeyIndex& copied) {
  ARROW_ASSIGN_OR_RAISE(Changes changes, CompareAllRows(session, copied, {.replace_index = true}));
  changes.method = "resumed";
  return changes;
}

Result<Changes> CopyAllRows(const Session& session, const KeyIndex& index,
                            const std::function<Status(int, const BatchPtr&)>& write) {
  RowCollector rows(session, Shaper::Input::kSourceRows, RowCollector::Keep::kEntriesOnly);
  BeginPhase(session, index, "Copying");
  ARROW_RETURN_NOT_OK(rows.Scan(rows.Request(), write));
  return rows.Compare("full", index.Sets(), {.replace_index = true});
}

}  // namespace lakefeed::history
