#include <algorithm>
#include <map>
#include <mutex>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/edit/options.h"
#include "lakefeed/delta/maintain/purge.h"
#include "lakefeed/history/care/companions.h"
#include "lakefeed/history/care/erased_rows.h"
#include "lakefeed/history/care/removal.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/load/current_table.h"
#include "lakefeed/history/load/history_writer.h"
#include "lakefeed/history/views/row_space.h"

namespace lakefeed::history {
namespace {

/// A full load ends all earlier rows. If it loses every row of its own, a marker must say so.
class FullLoads {
 public:
  void Note(const arrow::RecordBatch& batch, const std::vector<bool>& goes) {
    const SystemValues system(batch);
    const std::scoped_lock lock(mutex_);
    for (int64_t row = 0; row < batch.num_rows(); ++row) {
      if (!goes[row]) oldest_kept_ = std::min(oldest_kept_, system.Timestamp(row));
      if (system.IsFullLoad(row)) keeps_rows_[system.Timestamp(row)] |= !goes[row];
    }
  }

  Status MarkEmptied(delta::Transaction& transaction, const delta::FileOptions& files) const {
    delta::TableWriter writer(transaction, files, delta::TableWriter::Content::kCopiedRows);
    for (const auto& [timestamp, keeps_rows] : keeps_rows_) {
      if (keeps_rows || timestamp <= oldest_kept_) continue;
      ARROW_ASSIGN_OR_RAISE(
          const BatchPtr marker,
          Stamped(*RowWithoutColumns(), {timestamp, true, true}, transaction.planned().schema));
      ARROW_RETURN_NOT_OK(writer.Write(marker));
    }
    return writer.Finish();
  }

 private:
  std::mutex mutex_;
  std::map<int64_t, bool> keeps_rows_;
  int64_t oldest_kept_ = kMaxMicros;
};

Status StageRemoval(const ErasedRows& erased, const ChoreAttempt& attempt,
                    delta::Transaction& transaction, ChoreResult& result) {
  delta::Snapshot wanted = transaction.planned();
  ARROW_RETURN_NOT_OK(erased.SaveInto(wanted.metadata.configuration));
  ARROW_RETURN_NOT_OK(transaction.SetMetadata(std::move(wanted)));
  ARROW_RETURN_NOT_OK(delta::Purge::Announce(transaction));
  transaction.NoteRead({});
  FullLoads full_loads;
  const auto choose = [&](const delta::DataFile&, const BatchPtr& batch, int64_t) {
    Result<std::vector<bool>> goes = erased.Choose(*batch);
    if (goes.ok() && erased.has_history()) full_loads.Note(*batch, *goes);
    return goes;
  };
  const Names& key = erased.settings().key;
  ARROW_RETURN_NOT_OK(RemoveRows(
      {attempt.table.snapshot().files, erased.fields(), choose, key, /*purges_vectors=*/true},
      attempt, transaction, result));
  if (attempt.dry_run) return Status::OK();
  return full_loads.MarkEmptied(
      transaction, FileOptionsOf(transaction.planned(), key, attempt.workspace.budget));
}

/// Rows that a deletion vector hides are still in their file.
Result<delta::Table> WithoutVectors(const ChoreAttempt& outer, const delta::Table& table) {
  Removal removal{.files = table.snapshot().files,
                  .fields = arrow::schema(arrow::FieldVector()),
                  .choose = [](const delta::DataFile&, const BatchPtr& batch,
                               int64_t) { return std::vector<bool>(batch->num_rows()); },
                  .purges_vectors = true};
  std::erase_if(removal.files, [](const delta::DataFile& file) { return !file.deletion_vector; });
  if (removal.files.empty()) return table;
  delta::Transaction transaction(table);
  transaction.SetRearrangesOnly();
  ChoreResult unused;
  ARROW_RETURN_NOT_OK(RemoveRows(removal, {outer.workspace, table}, transaction, unused));
  return transaction.Commit({"OPTIMIZE"}, outer.workspace.context);
}

Status ErasePast(const ChoreAttempt& attempt, const delta::Purge& purge,
                 const delta::Table& committed, ChoreResult& result) {
  Context& context = attempt.workspace.context;
  ARROW_RETURN_NOT_OK(DiscardCaches(committed, context));
  ARROW_ASSIGN_OR_RAISE(result.files_deleted, purge.Finish(committed, context));
  ARROW_ASSIGN_OR_RAISE(const delta::Table latest, committed.Latest());
  result.version = latest.version();
  ARROW_ASSIGN_OR_RAISE(const std::vector<delta::Table> companions,
                        TendCompanions(attempt.workspace, latest));
  for (const delta::Table& companion : companions) {
    ARROW_ASSIGN_OR_RAISE(const delta::Table plain, WithoutVectors(attempt, companion));
    ARROW_ASSIGN_OR_RAISE(const int64_t deleted, delta::Purge::Run(plain, context));
    result.files_deleted += deleted;
  }
  return Status::OK();
}

// The past goes even if no row matches: it may have rows that were pruned, or an erasure may have
// been killed after its commit.
Result<ChoreResult> Erase(const ChoreAttempt& attempt, const std::string& where,
                          const Names& identity) {
  Context& context = attempt.workspace.context;
  ARROW_ASSIGN_OR_RAISE(const auto erased, ErasedRows::Find(attempt, where, identity));
  ChoreResult result{.version = attempt.table.version(), .keys = erased->keys()};
  if (result.keys > 0) {
    result.changes = {fmt::format("rows known by ({})", Join(erased->known_by()))};
  } else {
    context.Notice(fmt::format("no row of {} matches, so its later loads keep nothing more out",
                               attempt.table.location()));
  }
  if (result.keys > 0 && EraseSecret().empty()) {
    context.Notice(
        "LAKEFEED_ERASE_KEY is not set, so the key of the erased keys' hashes is kept with them: "
        "whoever can read the table can test a guess");
  }
  ARROW_ASSIGN_OR_RAISE(const delta::Purge purge,
                        attempt.dry_run ? delta::Purge() : delta::Purge::Begin(attempt.table));
  delta::Transaction transaction(attempt.table, attempt.id);
  ARROW_RETURN_NOT_OK(StageRemoval(*erased, attempt, transaction, result));
  if (attempt.dry_run) return result;
  // The condition is not recorded, since it names what is erased.
  delta::Operation operation{
      "ERASE", {}, {{"numDeletedRows", result.rows_removed}, {"numErasedKeys", result.keys}}};
  CarryLogMark(transaction, operation);
  ARROW_ASSIGN_OR_RAISE(const delta::Table committed, transaction.Commit(operation, context));
  result.committed = true;
  const Status past = CatchExceptions([&] { return ErasePast(attempt, purge, committed, result); });
  if (past.ok()) return result;
  return Fail(IsWorthRestarting(KindOf(past)) ? ErrorKind::kUnavailable : KindOf(past),
              "the rows have left the table, but files still hold them until the same erase is run "
              "again: {}",
              past.message());
}

std::string WhyNot(const delta::Table& table, const std::string& where) {
  if (const auto history = HistoryOfCurrentTable(table); history && IsStillKept(table)) {
    return fmt::format("it has the current rows of {}; erasing them there erases them here",
                       *history);
  }
  const Status bound = delta::MakeFilter(table.snapshot(), where).status();
  return bound.message().find("there is no column '") == std::string::npos ? "" : bound.message();
}

}  // namespace

Chore ParseErase(Arguments& in) {
  const std::string where = delta::TakeCondition(in, "where");
  if (where.empty()) in.Reject("--where is missing; it says whose rows to erase");
  const Names identity = in.List("key").value_or(Names());
  return {.needs_lease = true,
          .why_not = [=](const delta::Table& table) { return WhyNot(table, where); },
          .attempt = [=](const ChoreAttempt& attempt) { return Erase(attempt, where, identity); }};
}

}  // namespace lakefeed::history
