#include "lakefeed/history/load/detect.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "lakefeed/history/load/fetch.h"
#include "lakefeed/history/load/range_screen.h"
#include "lakefeed/history/load/row_collector.h"

namespace lakefeed::history {
namespace {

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
  auto candidates = FindCandidates(session.workspace, index.Sets(), *entries,
                                   session.plan.key_schema, was_listed);
  ARROW_RETURN_NOT_OK(ExplainRepeat(session, candidates.status()));
  return candidates;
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
  return !session.options.hooks.open_source &&
         !KnownRows::CanCover(session.workspace.budget, index.facts.live_rows) &&
         !session.source->relation().key.empty() && !plan.key.empty() &&
         plan.schema_changes.empty() && plan.KeyIs(&ColumnPlan::stored_as_read) &&
         session.source->isolation() == db::Isolation::kSnapshot;
}

/// Empty if too many rows changed, or if the workers had no snapshot in common.
Result<std::optional<Changes>> CompareThenFetch(const Session& session, const KeyIndex& index) {
  RowCollector rows(session, Shaper::Input::kSourceRows, RowCollector::Keep::kEntriesOnly);
  BeginPhase(session, index, "Reading rows");
  ARROW_RETURN_NOT_OK(rows.Scan());
  if (session.source->isolation() != db::Isolation::kSnapshot) return std::nullopt;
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

/// Empty if every row must be compared after all.
Result<std::optional<Changes>> FollowTracking(const Session& session, const KeyIndex& index) {
  const Plan& plan = session.plan;
  RowCollector keys(session, Shaper::Input::kSourceKeys, RowCollector::Keep::kEntriesOnly);
  db::RowStreams streams(1);
  if (TrustsVersions(session, index.facts) && index.facts.watermark_column == kTrackingPosition) {
    ARROW_ASSIGN_OR_RAISE(streams[0],
                          session.source->ChangedKeys(keys.Request(), index.facts.watermark));
  }
  if (!streams[0]) {
    session.workspace.context.Notice(
        session.label +
        ": every row was compared, since Change Tracking had expired or did not "
        "cover the time since the last load");
    return std::nullopt;
  }
  session.workspace.context.progress().Begin("Reading changed keys", 0);
  // A key that cannot be stored may be that of a row which is gone, or which the filter leaves out.
  const Status read = keys.Read(std::move(streams));
  if (IsKind(read, ErrorKind::kData)) return std::nullopt;
  ARROW_RETURN_NOT_OK(read);
  ARROW_ASSIGN_OR_RAISE(EntrySetPtr wanted, keys.Entries());
  if (wanted->size() > 0) {
    const auto known = FindCandidates(session.workspace, index.Sets(), *wanted, plan.key_schema,
                                      [](std::string_view) { return false; });
    if (IsKind(known.status(), ErrorKind::kData)) return std::nullopt;
    ARROW_RETURN_NOT_OK(known.status());
    wanted = known->to_fetch;
  }
  ARROW_ASSIGN_OR_RAISE(std::optional<Changes> changes,
                        FetchRows(session, index, wanted, "log", Unread::kAskedFor));
  if (!changes || wanted->size() == 0 || KeyIsIntegers(plan)) return changes;
  // Of keys that the server finds equal, such as 'a' and 'A', it reports only one.
  const Tally& tally = changes->differences.tally;
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, session.source->Count(plan.settings.shape.filter));
  if (rows != index.facts.live_rows + tally.inserted - tally.deleted) return std::nullopt;
  return changes;
}

Result<Changes> DetectExactly(const Session& session, const KeyIndex& index) {
  std::optional<Changes> changes;
  if (session.plan.by_tracking) {
    ARROW_ASSIGN_OR_RAISE(changes, FollowTracking(session, index));
  } else if (session.plan.by_version && TrustsVersions(session, index.facts)) {
    ARROW_ASSIGN_OR_RAISE(changes, CompareVersions(session, index));
  } else if (CanCompareThenFetch(session, index)) {
    ARROW_ASSIGN_OR_RAISE(changes, CompareThenFetch(session, index));
  }
  if (!changes) {
    ARROW_ASSIGN_OR_RAISE(changes, CompareAllRows(session, index, {.unread = Unread::kDeleted}));
  }
  Changes found = std::move(changes).value_or(Changes());
  ARROW_RETURN_NOT_OK(ConfirmDeletes(session, index, /*full_load=*/false, found));
  return found;
}

class LocalComparer : public Comparer {
 public:
  LocalComparer(const Session& session, const KeyIndex& index) : session_(session), index_(index) {}

  Result<Changes> CompareExactly() override { return DetectExactly(session_, index_); }

  Result<Changes> CompareAllRows(Unread unread) override {
    return history::CompareAllRows(session_, index_, {.unread = unread});
  }

  Result<Changes> CompareFrom(const db::Cursor& cursor) override {
    RowCollector rows(session_, Shaper::Input::kSourceRows, RowCollector::Keep::kRows);
    session_.workspace.context.progress().Begin("Reading new rows", 0);
    db::ScanRequest request = rows.Request();
    request.cursor = cursor;
    ARROW_RETURN_NOT_OK(rows.Scan(request));
    return rows.Compare("cursor", index_.Sets(), {.unread = Unread::kKept});
  }

  Result<int64_t> CountNewRows(const Plan& columns_of) override {
    RowCollector rows(session_, Shaper::Input::kSourceRows, RowCollector::Keep::kEntriesOnly, {},
                      &columns_of);
    ARROW_RETURN_NOT_OK(rows.Scan());
    ARROW_ASSIGN_OR_RAISE(const Changes changes,
                          rows.Compare("compare", index_.Sets(), {.unread = Unread::kKept}));
    return changes.differences.tally.inserted;
  }

 private:
  const Session& session_;
  const KeyIndex& index_;
};

}  // namespace

Result<Changes> DetectChanges(const Session& session, const KeyIndex& index) {
  LocalComparer comparer(session, index);
  return DetectChanges(session, index.facts, comparer);
}

Result<Changes> CompleteCopy(const Session& session, const KeyIndex& copied) {
  ARROW_ASSIGN_OR_RAISE(Changes changes, CompareAllRows(session, copied, {.replace_index = true}));
  ARROW_RETURN_NOT_OK(ConfirmDeletes(session, copied, /*full_load=*/true, changes));
  changes.method = "resumed";
  return changes;
}

Result<Changes> CopyAllRows(const Session& session, const KeyIndex& index,
                            const std::function<Status(int, const BatchPtr&)>& write) {
  RowCollector rows(session, Shaper::Input::kSourceRows, RowCollector::Keep::kEntriesOnly);
  BeginPhase(session, index, "Copying");
  ARROW_RETURN_NOT_OK(rows.Scan(rows.Request(), write));
  ARROW_ASSIGN_OR_RAISE(Changes changes,
                        rows.Compare("full", index.Sets(), {.replace_index = true}));
  ARROW_RETURN_NOT_OK(ConfirmDeletes(session, index, /*full_load=*/true, changes));
  return changes;
}

}  // namespace lakefeed::history
