#include "lakefeed/history/load/fetch.h"

#include <algorithm>
#include <utility>

#include "lakefeed/history/index/join.h"
#include "lakefeed/history/load/key_batches.h"
#include "lakefeed/history/load/row_collector.h"

namespace lakefeed::history {
namespace {

// Past this share of the table, reading all of it is cheaper than looking rows up.
constexpr int64_t kMaxFetchedShare = 20;
constexpr int64_t kAlwaysFetched = 1000;

/// False, with nothing read, if a scan would be better.
Result<bool> Fetch(const Session& session, const KeyIndex& index, const EntrySet& wanted,
                   RowCollector& rows) {
  const Plan& plan = session.plan;
  const std::vector<db::ScanColumn> key = SourceKey(plan);
  arrow::FieldVector raw_fields;
  for (const auto& field : plan.key_schema->fields())
    raw_fields.push_back(field->WithType(key[raw_fields.size()].type));
  const int64_t count = wanted.size();
  if (!IsWorthFetching(count, index.facts.live_rows) ||
      (count > 0 && !session.source->CanFetchBy(key))) {
    return false;
  }
  session.workspace.context.progress().Begin("Fetching changed rows", count);
  const auto fetch = [&](const BatchPtr& keys) {
    db::RowStreams streams;
    ARROW_ASSIGN_OR_RAISE(streams.emplace_back(), session.source->Fetch(rows.Request(), key, keys));
    return rows.Read(std::move(streams));
  };
  ARROW_RETURN_NOT_OK(
      ForEachKeyBatch(wanted, arrow::schema(raw_fields), session.workspace.budget, fetch));
  return true;
}

}  // namespace

std::vector<db::ScanColumn> SourceKey(const Plan& plan) {
  std::vector<db::ScanColumn> key;
  key.reserve(plan.key.size());
  for (const int position : plan.key)
    key.push_back(plan.columns[position].source.value_or(db::ScanColumn()));
  return key;
}

bool IsWorthFetching(int64_t count, int64_t rows) {
  return count <= std::max(kAlwaysFetched, rows / kMaxFetchedShare);
}

bool KeyIsIntegers(const Plan& plan) {
  return plan.KeyIs(&ColumnPlan::stored_as_read) &&
         std::ranges::all_of(plan.key_schema->fields(), [](const auto& field) {
           return arrow::is_integer(field->type()->id());
         });
}

Result<std::optional<Changes>> FetchRows(const Session& session, const KeyIndex& index,
                                         const EntrySetPtr& wanted, std::string_view method,
                                         Unread unread) {
  RowCollector rows(session, Shaper::Input::kSourceRows, RowCollector::Keep::kRows);
  ARROW_ASSIGN_OR_RAISE(const bool fetched, Fetch(session, index, *wanted, rows));
  if (!fetched) return std::nullopt;
  auto changes = rows.Compare(method, {&wanted, 1}, {.unread = unread});
  // Keys that the database finds equal and we do not can bring one row twice.
  if (IsKind(changes.status(), ErrorKind::kData)) return std::nullopt;
  ARROW_RETURN_NOT_OK(changes.status());
  // Without a snapshot, a row may have been deleted since it was listed. The next load sees that.
  const bool may_vanish =
      (session.listed_apart || session.source->isolation() != db::Isolation::kSnapshot) &&
      KeyIsIntegers(session.plan);
  if (changes->differences.tally.missed > 0 && !may_vanish) return std::nullopt;
  return std::move(*changes);
}

Status ConfirmDeletes(const Session& session, const KeyIndex& index, bool full_load,
                      Changes& changes) {
  Differences& differences = changes.differences;
  const db::Isolation isolation = session.source->isolation();
  if (differences.gone->size() == 0 || isolation == db::Isolation::kSnapshot ||
      (isolation == db::Isolation::kPerRow && session.plan.key_is_declared)) {
    return Status::OK();
  }
  RowCollector keys(session, Shaper::Input::kSourceKeys, RowCollector::Keep::kEntriesOnly);
  ARROW_ASSIGN_OR_RAISE(const bool fetched, session.plan.KeyIs(&ColumnPlan::stored_as_read)
                                                ? Fetch(session, index, *differences.gone, keys)
                                                : false);
  if (!fetched) ARROW_RETURN_NOT_OK(keys.Scan());
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr present, keys.Entries());
  ARROW_ASSIGN_OR_RAISE(differences.gone, Without(session.workspace, differences.gone, *present));
  if (differences.gone->size() == differences.tally.deleted) return Status::OK();
  // A full load deletes what it lacks, and a doubtful version must not outlast this load.
  if (full_load || !TrustsVersions(session, index.facts)) return RowsMoved();
  differences.tally.deleted = differences.gone->size();
  changes.range_digests.clear();
  return Status::OK();
}

}  // namespace lakefeed::history
