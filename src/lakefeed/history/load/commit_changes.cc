#include "lakefeed/history/load/commit_changes.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/write/pending.h"
#include "lakefeed/history/load/current_table.h"
#include "lakefeed/history/load/local_crew.h"
#include "lakefeed/history/load/resume.h"
#include "lakefeed/history/takeover/column_list.h"
#include "lakefeed/history/takeover/latest_keys.h"

namespace lakefeed::history {
namespace {

class Committer {
 public:
  Committer(Session& session, Crew& crew, std::optional<LogCommit> log)
      : session_(session), crew_(crew), log_(std::move(log)) {}

  Result<LoadResult> Run(std::optional<Changes> detected) {
    if (session_.history) {
      ARROW_RETURN_NOT_OK(
          About(session_.table.location(), delta::CheckWritable(session_.table.snapshot())));
    }
    ARROW_RETURN_NOT_OK(About(label_, StageMetadata()));
    if (log_ && log_->last_timestamp_micros && detected) {
      TakeReplayed(std::move(*detected), log_->mark);
    } else {
      ARROW_RETURN_NOT_OK(About(label_, ReadSource(std::move(detected))));
    }
    Summarise();
    ARROW_RETURN_NOT_OK(About(label_, CheckDeleteLimit()));
    const bool commits = NeedsCommit();
    const bool only_adopts = session_.history && session_.history->inherited && !full_ &&
                             !writes_rows() && plan_.schema_changes.empty();
    if (alters() && !only_adopts) result_.kind = full_ ? LoadKind::kFull : LoadKind::kIncremental;
    if (writes_rows()) result_.timestamp_micros = timestamp_micros_;
    if (plan_.retyped && !mirror_)
      ARROW_RETURN_NOT_OK(About(label_, crew_.RewriteHistory(result_)));
    if (options_.dry_run) return result_;

    delta::Table table = session_.table;
    if (commits || writes_rows()) ARROW_RETURN_NOT_OK(StageRows());
    ARROW_RETURN_NOT_OK(RunCheck());
    if (commits) {
      delta::Operation operation = Operation();
      if (log_) StageLogMark(log_->mark, transaction_, operation);
      ARROW_ASSIGN_OR_RAISE(table, transaction_.Commit(operation, context_, commit_options_));
      result_.version = table.version();
    }
    ARROW_RETURN_NOT_OK(Tend(table, commits));
    return result_;
  }

 private:
  // The load has landed. What follows may fail without undoing it.
  Status Tend(const delta::Table& table, bool committed) {
    facts_.live_rows = result_.rows;
    if (writes_rows()) facts_.last_timestamp_micros = timestamp_micros_;
    Try("the key index was not saved",
        [&] { return crew_.SaveIndex(table, facts_, changes_, full_); });
    if (crew_.leaves_append()) return Status::OK();
    if (plan_.settings.heritage) ARROW_RETURN_NOT_OK(TendOldFolder(table));
    const Status followed = CatchExceptions([&]() -> Status {
      if (current_table_.empty() && plan_.settings.current_tables.empty()) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(const HistoryTable history, HistoryTable::From(table));
      return TendCurrentTables(session_.workspace, history, current_table_).status();
    });
    if (committed) Try("small files were not compacted", [&] { return crew_.Compact(table); });
    return About("the history is up to date, but the current table is not until the next load",
                 followed);
  }

  // The versions of untouched keys stay as good as they were, under the index's own fingerprint.
  void TakeReplayed(Changes changes, const LogMark& mark) {
    changes_ = std::move(changes);
    facts_ = known_;
    if (!changes_.any()) return;
    facts_.range_digests.clear();
    const std::string id = session_.PositionId();
    position_ = {id, std::max(mark.position, session_.table.snapshot().TxnVersion(id).value_or(0))};
  }

  Result<std::optional<std::string>> Watermark() {
    const std::string& filter = plan_.settings.shape.filter;
    if (plan_.cursor) return session_.source->Watermark(plan_.cursor->column.column, filter);
    if (!plan_.by_tracking) return std::nullopt;
    return session_.source->TrackingPosition(filter);
  }

  Status ReadSource(std::optional<Changes> detected) {
    // Taken after the rows, and without a snapshot, it could be past some that were not read.
    ARROW_ASSIGN_OR_RAISE(const std::optional<std::string> watermark, Watermark());
    // The table that was made for a first append is still empty if that failed.
    const bool awaits_rows = crew_.leaves_append() && session_.table.snapshot().files.empty();
    full_ = !plan_.continues_history || plan_.key_changed || options_.mode == Mode::kForceFull ||
            (mirror_ && plan_.retyped) || DropInCopiesNewColumns() || awaits_rows;
    if (!full_) {
      ARROW_ASSIGN_OR_RAISE(changes_, detected ? std::move(*detected) : crew_.Detect());
      ARROW_ASSIGN_OR_RAISE(const bool applies, crew_.CanApply(changes_));
      full_ = !applies || (changes_.any() && DropInCopiesAnyChange());
    }
    if (full_) {
      ARROW_ASSIGN_OR_RAISE(changes_, crew_.CopyAllRows());
    }
    facts_ = known_;
    facts_.fingerprint = plan_.fingerprint;
    facts_.range_digests = changes_.range_digests;
    if (!TrustsVersions(session_, known_)) facts_.watermark_column.clear();
    if (watermark) {
      facts_.watermark_column = plan_.cursor ? plan_.cursor->name : kTrackingPosition;
      facts_.watermark = *watermark;
    }
    // That a source went back must not be forgotten before its rows have landed.
    const bool keeps_position = crew_.leaves_append() && session_.source_went_back;
    if (const auto position = session_.moment.position; position && !keeps_position) {
      position_ = {session_.PositionId(), *position};
    }
    ARROW_RETURN_NOT_OK(session_.source->ConfirmSnapshot());
    // Its locks and its snapshot hold the database back, so they go before the writing.
    session_.source.reset();
    return Status::OK();
  }

  void Summarise() {
    const Tally& tally = changes_.differences.tally;
    const int64_t live_before = known_.live_rows;
    const bool comparable = plan_.continues_history && !plan_.key_changed;
    const bool by_key = comparable && !plan_.key.empty();
    result_ = {.source = label_,
               .method = std::string(changes_.method),
               .inserted = full_ ? changes_.rows_read : tally.inserted,
               .updated = full_ ? 0 : tally.updated,
               .deleted = comparable ? tally.deleted
                                     : std::max<int64_t>(0, live_before - changes_.rows_read),
               .misfits = changes_.misfits,
               .rounded = changes_.rounded,
               .schema_changes = plan_.schema_changes,
               .dry_run = options_.dry_run};
    result_.rows = full_ ? changes_.rows_read : live_before + result_.inserted - result_.deleted;
    if (session_.history) result_.version = session_.table.version();
    ListColumnChanges();
    needs_empty_marker_ =
        !mirror_ && full_ && !by_key && plan_.continues_history && changes_.rows_read == 0;
  }

  void ListColumnChanges() {
    result_.created = !session_.history;
    if (!session_.history) return;
    Names before = session_.history->data_schema->field_names();
    std::erase_if(before, [&](const std::string& name) {
      return Contains(session_.history->settings.dropped_columns, name);
    });
    for (const ColumnPlan& column : plan_.columns) {
      if (column.source && std::erase(before, column.field->name()) == 0)
        result_.columns_added.push_back(column.field->name());
    }
    result_.columns_dropped = std::move(before);
  }

  // Where sql2deltalake made a full load, its users may count on one.
  bool DropInCopiesNewColumns() const {
    return options_.drop_in && options_.mode != Mode::kAppendInserts &&
           std::ranges::any_of(plan_.columns, &ColumnPlan::added);
  }

  bool DropInCopiesAnyChange() const {
    return options_.drop_in && options_.drop_in->delta_column.empty() && !plan_.cursor;
  }

  bool replaces_all() const { return !plan_.continues_history || (mirror_ && full_); }

  bool writes_rows() const {
    return needs_empty_marker_ || crew_.resumes() ||
           result_.inserted + result_.updated + result_.deleted > 0;
  }

  bool alters() const { return writes_rows() || !transaction_.empty() || replaces_all(); }

  bool NeedsCommit() const {
    if (!crew_.leaves_append()) return alters() || (log_ && log_->forced);
    return !transaction_.empty() || plan_.retyped || (writes_rows() && position_);
  }

  Status CheckDeleteLimit() const {
    const int64_t live = known_.live_rows;
    if (!options_.max_deletes || options_.max_deletes->Allows(result_.deleted, live))
      return Status::OK();
    return Fail(ErrorKind::kCheckFailed,
                "{} of {} would be deleted, and --max-deletes is {}; nothing was written. If the "
                "deletes are intended, run once without the limit",
                WithCommas(result_.deleted), Counted(live, "row"),
                options_.max_deletes->ToString());
  }

  Status StageMetadata() {
    Settings settings = plan_.settings;
    if (plan_.key_changed && session_.history && !mirror_) {
      settings.former_keys.push_back({session_.history->settings.key, timestamp_micros_});
    }
    if (!options_.current_table.empty()) {
      ARROW_ASSIGN_OR_RAISE(
          current_table_,
          ClaimCurrentTable(session_.table, options_.current_table, options_.storage_options));
      if (!Contains(settings.current_tables, current_table_))
        settings.current_tables.push_back(current_table_);
    }
    delta::Snapshot wanted = transaction_.planned();
    wanted.schema = plan_.table_schema;
    PartitionByMonth(wanted, plan_.by_month);
    wanted.metadata.configuration = WithSettings(wanted.metadata.configuration, settings);
    transaction_.NoteRead({});
    return transaction_.SetMetadata(std::move(wanted));
  }

  Status StageRows() {
    if (replaces_all()) transaction_.SetReplacesAll();
    if (position_) transaction_.SetTxn(position_->first, position_->second);
    return crew_.StageRows(changes_, full_, needs_empty_marker_).Value(&commit_options_);
  }

  Status RunCheck() {
    if (!options_.hooks.check) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(
        const delta::Table pending,
        delta::PendingTable(transaction_, replaces_all() || (plan_.retyped && !mirror_)));
    const Status status = options_.hooks.check(pending, session_.workspace.budget, context_);
    if (IsKind(status, ErrorKind::kCheckFailed) && !session_.history)
      std::ignore = DiscardNotes(pending.storage(), /*of_refused_rows=*/true);
    return status;
  }

  delta::Operation Operation() const {
    if (crew_.leaves_append()) return {"PREPARE LOAD"};
    delta::Operation operation{
        mirror_ && !full_ ? "MERGE" : "WRITE",
        {{"mode", session_.history && replaces_all() ? "Overwrite" : "Append"},
         {"loadMode", std::string(ModeName(options_.mode))},
         {"loadKind", std::string(LoadKindName(result_.kind))},
         {"loadMethod", result_.method}},
        {{"numInsertedRows", result_.inserted},
         {"numUpdatedRows", result_.updated},
         {"numDeletedRows", result_.deleted}}};
    if (writes_rows()) operation.parameters["loadTimestamp"] = FormatInstant(timestamp_micros_);
    if (result_.misfits > 0) operation.metrics["numMisfitValues"] = result_.misfits;
    if (result_.rounded > 0) operation.metrics["numRoundedValues"] = result_.rounded;
    return operation;
  }

  // The drop-in fails for it, so that the steps which join on these keys do not run.
  Status TendOldFolder(const delta::Table& table) {
    const auto tend = [&]() -> Status {
      ARROW_ASSIGN_OR_RAISE(const auto folder, OldFolder::Around(*table.storage()));
      if (!folder) return Status::OK();
      ARROW_RETURN_NOT_OK(SaveColumnList(*folder, session_.listed_columns));
      ARROW_ASSIGN_OR_RAISE(const HistoryTable history, HistoryTable::From(table));
      // A commit from a change log can hold several versions of one new key.
      const bool only_inserted = !full_ && !log_ && !plan_.retyped && result_.inserted > 0 &&
                                 result_.updated + result_.deleted == 0;
      return LatestKeys(session_.workspace, *folder, history).Tend(only_inserted);
    };
    constexpr std::string_view kOutcome =
        "the history is up to date, but latest_pk_version is not until the next load";
    if (options_.drop_in) return About(kOutcome, CatchExceptions(tend));
    Try(kOutcome, tend);
    return Status::OK();
  }

  void Try(std::string_view outcome, const std::function<Status()>& step) {
    const Status status = CatchExceptions(step);
    if (status.ok()) return;
    context_.Notice(
        fmt::format("{}: {}", outcome,
                    IsKind(status, ErrorKind::kCancelled) ? "interrupted" : status.message()));
  }

  Session& session_;
  Crew& crew_;
  std::optional<LogCommit> log_;
  const Plan& plan_ = session_.plan;
  const LoadOptions& options_ = session_.options;
  Context& context_ = session_.workspace.context;
  const std::string& label_ = session_.label;
  const IndexFacts& known_ = crew_.known();
  int64_t timestamp_micros_ = crew_.timestamp_micros();
  delta::Transaction& transaction_ = crew_.transaction();

  std::string current_table_;  ///< The one that this load was asked for, as it is recorded.
  Changes changes_;
  IndexFacts facts_;
  delta::CommitOptions commit_options_;
  std::optional<std::pair<std::string, int64_t>> position_;
  bool mirror_ = plan_.settings.mirror;
  bool full_ = false;
  bool needs_empty_marker_ = false;
  LoadResult result_;
};

}  // namespace

Result<LoadResult> CommitChanges(Session& session, KeyIndex index, std::optional<Changes> changes,
                                 const std::string& id, const std::optional<LogCommit>& log) {
  const int64_t clock_micros =
      (log ? log->last_timestamp_micros : std::nullopt).value_or(session.moment.clock_micros);
  ARROW_ASSIGN_OR_RAISE(const auto crew,
                        MakeLocalCrew(session, std::move(index), id, clock_micros));
  if (crew->resumes()) changes.reset();
  return Committer(session, *crew, log).Run(std::move(changes));
}

Result<LoadResult> CommitChanges(Session& session, Crew& crew) {
  return Committer(session, crew, std::nullopt).Run(std::nullopt);
}

}  // namespace lakefeed::history
