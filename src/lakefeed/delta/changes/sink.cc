#include "lakefeed/delta/changes/sink.h"

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "lakefeed/delta/changes/copies.h"
#include "lakefeed/delta/changes/marked_input.h"
#include "lakefeed/delta/changes/retractions.h"
#include "lakefeed/delta/edit/definition.h"
#include "lakefeed/delta/maintain/optimize.h"
#include "lakefeed/delta/scan/row_groups.h"
#include "lakefeed/delta/scan/scan.h"
#include "lakefeed/delta/write/input.h"

namespace lakefeed::delta {
namespace {

using Counts = std::map<std::string, int64_t>;

class Sink {
 public:
  Sink(const ReaderPtr& data, const SinkOptions& options, Context& context)
      : options_(options),
        budget_(options.write.change.budget),
        data_(InBatchesOf(budget_.batch_bytes(), data)),
        context_(context) {}

  /// Whether the last failure is one that another attempt would only repeat.
  bool is_final() const { return is_final_; }

  Result<Outcome> Attempt(const Table& latest) {
    is_final_ = true;
    ARROW_RETURN_NOT_OK(CheckBase(latest));
    ARROW_ASSIGN_OR_RAISE(const bool replayed, IsReplay(latest));
    if (replayed) return Outcome{latest, false, {{"replayed", 1}}};
    is_final_ = false;
    if (!latest.snapshot().exists()) ARROW_RETURN_NOT_OK(CheckFolderIsFree(latest));
    Transaction transaction(latest);
    ARROW_RETURN_NOT_OK(netter_ ? PlanAgain(transaction) : PlanAndRead(transaction));
    CommitOptions commit = options_.write.change.commit;
    ARROW_ASSIGN_OR_RAISE(Counts counts, Apply(transaction, commit));
    if (compared_with_ && compared_with_->snapshot().files.empty()) {
      ARROW_ASSIGN_OR_RAISE(counts["deleted"], CountLiveRows(latest));
    }
    if (transaction.empty() && (!options_.commit_positions || options_.positions.empty()))
      return Outcome{latest, false, std::move(counts)};
    for (const auto& [name, position] : options_.positions) transaction.SetTxn(name, position);
    if (options_.replace || options_.base_version) transaction.NoteRead({});
    const Operation operation{
        "STREAMING UPDATE",
        {{"outputMode", options_.replace ? "Complete" : "Update"}},
        {{"numInsertedRows", counts["inserted"]}, {"numDeletedRows", counts["deleted"]}}};
    ARROW_ASSIGN_OR_RAISE(Table table, transaction.Commit(operation, context_, commit));
    return Outcome{std::move(table), true, std::move(counts)};
  }

 private:
  Status CheckBase(const Table& latest) const {
    if (!options_.base_version) return Status::OK();
    return CheckUnchangedSince(latest, *options_.base_version, [&](const Actions& commit) {
      return std::ranges::any_of(
          commit.txns, [&](const Txn& txn) { return options_.positions.contains(txn.app_id); });
    });
  }

  Result<bool> IsReplay(const Table& latest) const {
    // With a base version, the caller has seen the table's positions, and may even turn them back.
    if (options_.positions.empty() || options_.base_version) return false;
    bool advances = false;
    std::string behind;
    for (const auto& [name, position] : options_.positions) {
      const auto stored = latest.snapshot().TxnVersion(name);
      advances |= stored < position;
      if (stored > position) behind = name;
    }
    if (!advances || behind.empty()) return !advances;
    return Fail(ErrorKind::kConflict,
                "{} is ahead of these changes in the position '{}' and behind in another; read its "
                "positions again",
                latest.location(), behind);
  }

  Result<bool> Redefines(const Snapshot& table) const {
    if (options_.write.schema_mode != SchemaMode::kOverwrite || !table.exists()) return false;
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr wanted, SchemaFor(*row_schema_));
    const Names& partitioning = table.metadata.partition_columns;
    return !wanted->Equals(*table.schema) ||
           options_.write.partition_by.value_or(partitioning) != partitioning;
  }

  /// Gives the table to apply the changes to, under the definition that the commit will have.
  Result<Table> Plan(Transaction& transaction) const {
    const Table& base = transaction.base();
    WriteOptions write = options_.write;
    if (!base.snapshot().exists() && options_.deletion_vectors)
      write.properties.try_emplace("delta.enableDeletionVectors", "true");
    ARROW_ASSIGN_OR_RAISE(const bool redefines, Redefines(base.snapshot()));
    if (redefines) {
      write.mode = WriteMode::kOverwrite;
      transaction.SetReplacesAll();
    } else if (write.schema_mode == SchemaMode::kOverwrite) {
      write.schema_mode = SchemaMode::kStrict;
    }
    ARROW_RETURN_NOT_OK(PlanDefinition(transaction, *row_schema_, write, context_));
    return redefines ? Table(base.storage(), transaction.planned()) : PlannedTable(transaction);
  }

  ReaderPtr RowsOf(const Table& table) const {
    const auto open = [table, budget = budget_](size_t file) {
      return RowGroupsOf(table, table.snapshot().files[file], table.schema(), budget);
    };
    return ReadInOrder(
        table.schema(),
        GroupsInTurn(table.snapshot().files.size(), open, table.storage()->is_remote()),
        budget_.workers(), budget_.shared_table_bytes() / 2);
  }

  Status PlanAndRead(Transaction& transaction) {
    std::optional<MarkedInput> marked;
    if (!options_.replace) {
      ARROW_ASSIGN_OR_RAISE(marked, MarkedInput::Of(*data_->schema(), transaction.base().snapshot(),
                                                    options_.change_column));
    }
    row_schema_ = marked ? marked->row_schema() : data_->schema();
    ARROW_ASSIGN_OR_RAISE(const Table table, Plan(transaction));
    netter_ = std::make_unique<Netter>(table.schema(), budget_);
    context_.progress().Begin("Reading", 0);
    if (marked) {
      ARROW_RETURN_NOT_OK(marked->AddTo(*netter_, data_, table.snapshot(), context_));
    } else {
      ARROW_ASSIGN_OR_RAISE(ReaderPtr rows, AsTableRows(data_, table.snapshot()));
      ARROW_RETURN_NOT_OK(
          AddWithoutCopies(RowsOf(table), std::move(rows), budget_, context_, *netter_));
      compared_with_ = table;
    }
    return netter_->Cancel(context_.cancellation());
  }

  // The data has been read. A new content is what it was compared with, plus the difference.
  Status PlanAgain(Transaction& transaction) {
    ARROW_ASSIGN_OR_RAISE(const Table table, Plan(transaction));
    if (!table.schema()->Equals(*netter_->schema())) {
      is_final_ = true;
      return Fail(ErrorKind::kConflict, "another writer changed the columns of {}; run again",
                  table.location());
    }
    if (!compared_with_) return Status::OK();
    auto netter = std::make_unique<Netter>(table.schema(), budget_);
    ARROW_RETURN_NOT_OK(
        AddWithoutCopies(RowsOf(table), RowsOf(*compared_with_), budget_, context_, *netter));
    for (const Sign sign : {Sign::kMinus, Sign::kPlus}) {
      ARROW_RETURN_NOT_OK(ForEachBatch(
          *netter_->Read(sign), [&](const BatchPtr& rows) { return netter->Add(rows, sign); }));
    }
    netter_ = std::move(netter);
    compared_with_ = table;
    return netter_->Cancel(context_.cancellation());
  }

  Status ForEachInsert(const std::function<Status(const BatchPtr&)>& write) const {
    context_.progress().Begin("Writing", netter_->total(Sign::kPlus));
    return ForEachBatch(*netter_->Read(Sign::kPlus), [&](const BatchPtr& rows) {
      ARROW_RETURN_NOT_OK(context_.cancellation().Check());
      context_.progress().Advance(rows->num_rows());
      return write(rows);
    });
  }

  // New files alone say what changed, so these need no change data.
  Result<Counts> Append(Transaction& transaction, FileOptions files) const {
    files.encode_in_parallel = budget_.workers() > 1;
    TableWriter writer(transaction, std::move(files));
    ARROW_RETURN_NOT_OK(ForEachInsert([&](const BatchPtr& rows) { return writer.Write(rows); }));
    ARROW_RETURN_NOT_OK(writer.Finish());
    return Counts{{"inserted", netter_->total(Sign::kPlus)}};
  }

  Result<Counts> Apply(Transaction& transaction, CommitOptions& commit) const {
    const FileOptions files = options_.write.change.FilesFor(transaction.planned());
    if (netter_->total(Sign::kMinus) == 0) return Append(transaction, files);
    ARROW_ASSIGN_OR_RAISE(const int64_t compared,
                          compared_with_ ? CountLiveRows(*compared_with_) : 0);
    // A new content that keeps no row needs no search.
    if (netter_->total(Sign::kMinus) == compared) {
      for (const DataFile& file : transaction.base().snapshot().files) transaction.Remove(file);
      ARROW_ASSIGN_OR_RAISE(Counts counts, Append(transaction, files));
      counts["deleted"] = compared;
      return counts;
    }
    RowEditor editor(transaction, files, budget_, context_, options_.deletion_vectors);
    ARROW_ASSIGN_OR_RAISE(const Unmatched unmatched,
                          Retract(*netter_, editor, options_.all_must_match));
    if (unmatched.count > 0) {
      const std::string what =
          fmt::format("{} matched no row of {}, such as {}", Counted(unmatched.count, "retraction"),
                      editor.table().location(), unmatched.first_row);
      if (options_.all_must_match) {
        return Fail(ErrorKind::kData,
                    "{}; nothing was written; bring the table in step with replace=True, or pass "
                    "on_unmatched=\"ignore\"",
                    what);
      }
      context_.Notice(what);
    }
    ARROW_RETURN_NOT_OK(ForEachInsert([&](const BatchPtr& rows) {
      ARROW_ASSIGN_OR_RAISE(
          const BatchPtr padded,
          RowRules().Complete(editor.schema(), rows->columns(), rows->num_rows()));
      return editor.Insert(0, padded);
    }));
    ARROW_ASSIGN_OR_RAISE(Counts counts, editor.Finish());
    commit = editor.WithCopyNote(commit);
    counts.erase("updated");
    counts["unmatched"] = unmatched.count;
    return counts;
  }

  const SinkOptions& options_;
  Budget budget_;
  ReaderPtr data_;
  Context& context_;
  SchemaPtr row_schema_;
  std::unique_ptr<Netter> netter_;      ///< Null until the data has been read.
  std::optional<Table> compared_with_;  ///< The version whose difference from it that holds.
  bool is_final_ = false;
};

}  // namespace

SinkOptions ParseSinkOptions(Arguments& in) {
  static constexpr std::array<std::string_view, 2> kAnswers = {"fail", "ignore"};
  SinkOptions options{.replace = in.Flag("replace").value_or(false),
                      .change_column = in.Text("change_column"),
                      .all_must_match = in.Choice("on_unmatched", kAnswers).value_or(0) == 0,
                      .commit_positions = in.Flag("commit_positions").value_or(false),
                      .write = {.schema_mode = ParseSchemaMode(in),
                                .partition_by = in.List("partition_by"),
                                .properties = in.Map("properties"),
                                .change = ParseChangeOptions(in)}};
  ChangeOptions& change = options.write.change;
  options.deletion_vectors = std::exchange(change.deletion_vectors, std::nullopt).value_or(true);
  if (in.Flag("change_feed") == true)
    options.write.properties["delta.enableChangeDataFeed"] = "true";
  for (const auto& [name, text] : in.Map("positions")) {
    const auto position = ParseNumber<int64_t>(text);
    if (!position)
      in.Reject(fmt::format("the position '{}' is {}, not an integer", name, Excerpt(text)));
    options.positions[name] = position.value_or(0);
  }
  if (const auto txn = std::exchange(change.commit.txn, std::nullopt))
    options.positions[txn->app_id] = txn->version;
  options.base_version = std::exchange(change.commit.base_version, std::nullopt);
  if (options.replace && options.change_column)
    in.Reject("give replace or change_column, not both");
  if (options.write.schema_mode == SchemaMode::kOverwrite && !options.replace)
    in.Reject("the schema can be overwritten only with replace=True");
  return options;
}

Result<Outcome> WriteChanges(storage::StoragePtr storage, const ReaderPtr& data,
                             const SinkOptions& options, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const Table table, Table::OpenOrEmpty(std::move(storage)));
  const ChangeOptions& change = options.write.change;
  Sink sink(data, options, context);
  Status refused;
  const auto outcome =
      WithRetries(table, change.commit, context, [&](const Table& latest) -> Result<Outcome> {
        auto attempt = sink.Attempt(latest);
        if (attempt.ok() || !sink.is_final()) return attempt;
        refused = attempt.status();
        return Outcome{latest};
      });
  ARROW_RETURN_NOT_OK(refused);
  const bool can_repeat = options.replace || options.base_version || !options.positions.empty();
  if (!can_repeat && IsKind(outcome.status(), ErrorKind::kCommitUnknown)) {
    return Fail(ErrorKind::kFailed,
                "{}; running again could apply the changes twice, so first check that version in "
                "the table's `history`; with positions, a repeat is safe",
                outcome.status().message());
  }
  if (!outcome.ok() || !outcome->committed) return outcome;
  // The changes have landed, whatever happens now.
  const Status compacted = CatchExceptions([&] {
    const FileOptions files = change.FilesFor(outcome->table.snapshot());
    return CompactSmallFiles(outcome->table, files, change.budget, context).status();
  });
  if (!compacted.ok()) context.Notice("small files were not compacted: " + UserMessage(compacted));
  return outcome;
}

}  // namespace lakefeed::delta
