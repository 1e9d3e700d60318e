#include "lakefeed/delta/edit/operations.h"

#include <memory>
#include <utility>

#include "lakefeed/core/key_codec.h"
#include "lakefeed/delta/edit/definition.h"
#include "lakefeed/delta/edit/target_rows.h"
#include "lakefeed/delta/edit/unknown_commit.h"
#include "lakefeed/delta/scan/scan.h"
#include "lakefeed/delta/write/input.h"

namespace lakefeed::delta {
namespace {

using Counts = std::map<std::string, int64_t>;

// Encoding columns in parallel pays only for batches of some size.
constexpr int64_t kWriteBatchesPerBudgetBatch = 4;

/// Whether a second run leaves the same rows as the first.
bool IsIdempotent(const Operation& operation, WriteMode mode) {
  return operation.name == "DELETE" || mode == WriteMode::kOverwrite ||
         mode == WriteMode::kUpsert || mode == WriteMode::kIgnore;
}

Result<Outcome> Conclude(Transaction& transaction, Operation operation, Counts counts,
                         const WriteOptions& options, Context& context) {
  operation.metrics = {{"numInsertedRows", counts["inserted"]},
                       {"numUpdatedRows", counts["updated"]},
                       {"numDeletedRows", counts["deleted"]}};
  Result<Table> table = transaction.Commit(operation, context, options.change.commit);
  if (!IsIdempotent(operation, options.mode))
    table = WarnAgainstRepeating(std::move(table), options.change.commit);
  ARROW_RETURN_NOT_OK(table.status());
  return Outcome{std::move(*table), true, std::move(counts)};
}

/// Runs `edit` on the latest version, under the definition that `options` ask for.
Result<Outcome> Edit(const Table& table, const SchemaPtr& data, const WriteOptions& options,
                     const Operation& operation, Context& context,
                     const std::function<Status(RowEditor&)>& edit) {
  const ChangeOptions& change = options.change;
  return WithRetries(table, change.commit, context, [&](const Table& latest) -> Result<Outcome> {
    if (!latest.snapshot().exists()) ARROW_RETURN_NOT_OK(CheckFolderIsFree(latest));
    Transaction transaction(latest);
    ARROW_RETURN_NOT_OK(
        PlanDefinition(transaction, data ? *data : *latest.schema(), options, context));
    RowEditor editor(transaction, change.FilesFor(transaction.planned()), change.budget, context,
                     change.deletion_vectors);
    ARROW_RETURN_NOT_OK(edit(editor));
    ARROW_ASSIGN_OR_RAISE(Counts counts, editor.Finish());
    if (transaction.empty() && !change.commit.txn) return Outcome{latest, false, std::move(counts)};
    WriteOptions noted = options;
    noted.change.commit = editor.WithCopyNote(change.commit);
    return Conclude(transaction, operation, std::move(counts), noted, context);
  });
}

Status ReplaceWhere(RowEditor& editor, const RowSpool& data, const std::string& where) {
  const Snapshot& table = editor.table().snapshot();
  ARROW_ASSIGN_OR_RAISE(const expr::Expression covered,
                        expr::Expression::Predicate(where, {{{}, table.schema}}));
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, AsTableRows(data.Read(), table));
  ARROW_RETURN_NOT_OK(ForEachBatch(*rows, [&](const BatchPtr& batch) {
    ARROW_RETURN_NOT_OK(editor.context().cancellation().Check());
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr inside,
                          covered.Evaluate(batch->columns(), batch->num_rows()));
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (IsTrue(*inside, row)) continue;
      ARROW_ASSIGN_OR_RAISE(const BatchPtr values, batch->SelectColumns(covered.inputs()));
      return Fail(ErrorKind::kData,
                  "a row with {} is outside replace_where ({}), so writing again would repeat it",
                  DescribeKey(*values, row), where);
    }
    ARROW_ASSIGN_OR_RAISE(
        const BatchPtr padded,
        RowRules().Complete(editor.schema(), batch->columns(), batch->num_rows()));
    return editor.Insert(0, padded);
  }));
  return ApplyWhere(editor, {Clause::Action::kDelete}, where);
}

/// Appends or overwrites. `write` also gets the attempt before, if a conflict ended one.
class WholeWriter {
 public:
  using Write = std::function<Result<int64_t>(Transaction&, const Transaction* earlier)>;

  WholeWriter(SchemaPtr schema, Write write, const WriteOptions& options, Context& context)
      : schema_(std::move(schema)),
        write_(std::move(write)),
        options_(options),
        context_(context) {}

  Result<Outcome> Run(const Table& table) {
    return WithRetries(table, options_.change.commit, context_,
                       [&](const Table& latest) { return Attempt(latest); });
  }

 private:
  Result<Outcome> Attempt(const Table& latest) {
    const bool has_rows = !latest.snapshot().files.empty();
    if (has_rows && options_.mode == WriteMode::kIgnore) return Outcome{latest};
    if (has_rows && options_.mode == WriteMode::kError) {
      return Fail(ErrorKind::kUsage, "{} already has rows; use the mode append or overwrite",
                  latest.location());
    }
    if (!latest.snapshot().exists()) ARROW_RETURN_NOT_OK(CheckFolderIsFree(latest));
    auto transaction = std::make_unique<Transaction>(latest);
    ARROW_RETURN_NOT_OK(PlanDefinition(*transaction, *schema_, options_, context_));
    Counts counts;
    ARROW_ASSIGN_OR_RAISE(counts["inserted"], write_(*transaction, last_.get()));
    last_ = std::move(transaction);
    if (!options_.commit) {
      last_->KeepFiles();
      return Outcome{latest, false, std::move(counts), last_->actions().adds};
    }
    const bool overwrites = options_.mode == WriteMode::kOverwrite;
    if (last_->empty() && !options_.change.commit.txn && !(overwrites && has_rows))
      return Outcome{latest};
    if (overwrites) {
      last_->SetReplacesAll();
      ARROW_ASSIGN_OR_RAISE(counts["deleted"], CountLiveRows(latest));
    } else if (options_.mode != WriteMode::kAppend) {
      last_->NoteRead({});
    }
    const Operation operation{
        "WRITE",
        {{"mode", overwrites ? "Overwrite" : "Append"},
         {"partitionBy", DumpJson(last_->planned().metadata.partition_columns)}}};
    return Conclude(*last_, operation, std::move(counts), options_, context_);
  }

  SchemaPtr schema_;
  Write write_;
  const WriteOptions& options_;
  Context& context_;
  std::unique_ptr<Transaction> last_;
};

/// The rows of `given` columns that an earlier attempt wrote, since a stream can be read only once.
Result<ReaderPtr> RowsOf(const Transaction& earlier, const arrow::Schema& given,
                         const Budget& budget) {
  const Table written(earlier.base().storage(), earlier.planned());
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields,
                        SelectFields(written.schema(), given.field_names()));
  return ScanFiles(written, earlier.actions().adds, fields, {}, budget);
}

Status CheckCombination(const WriteOptions& options) {
  const bool upserts = options.mode == WriteMode::kUpsert;
  const bool replaces = !options.replace_where.empty();
  std::string_view mistake;
  if (upserts == options.key.empty()) mistake = "the mode upsert and a key go together";
  if (replaces && options.mode != WriteMode::kOverwrite)
    mistake = "replace_where needs the mode overwrite";
  if (options.schema_mode == SchemaMode::kOverwrite &&
      (replaces || options.mode != WriteMode::kOverwrite)) {
    mistake = "the schema can be overwritten only along with all rows";
  }
  if (!options.commit && (upserts || replaces))
    mistake = "only new files can be written without a commit";
  return mistake.empty() ? Status::OK() : Fail(ErrorKind::kUsage, "{}", mistake);
}

Operation MergeOperation(const MergeSpec& spec) {
  Names conditions;
  for (const auto& [target, source] : spec.on)
    conditions.push_back(fmt::format("target.{} = source.{}", target, source));
  if (!spec.condition.empty()) conditions.push_back(spec.condition);
  return {"MERGE", {{"predicate", Join(conditions, " AND ")}}};
}

}  // namespace

Result<int64_t> WriteRows(const ReaderPtr& data, const ChangeOptions& options,
                          Transaction& transaction, Context& context) {
  const int64_t batch_bytes = kWriteBatchesPerBudgetBatch * options.budget.batch_bytes();
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows,
                        AsTableRows(InBatchesOf(batch_bytes, data), transaction.planned()));
  FileOptions files = options.FilesFor(transaction.planned());
  files.encode_in_parallel = options.budget.workers() > 1;
  TableWriter writer(transaction, std::move(files));
  context.progress().Begin("Writing", 0);
  int64_t count = 0;
  ARROW_RETURN_NOT_OK(ForEachBatch(*rows, [&](const BatchPtr& batch) {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    count += batch->num_rows();
    context.progress().Advance(batch->num_rows());
    return writer.Write(batch);
  }));
  ARROW_RETURN_NOT_OK(writer.Finish());
  return count;
}

Result<Outcome> WriteElsewhere(storage::StoragePtr storage, const SchemaPtr& schema,
                               const std::function<Result<int64_t>(Transaction&)>& write,
                               const WriteOptions& options, Context& context) {
  ARROW_RETURN_NOT_OK(CheckCombination(options));
  if (options.mode == WriteMode::kUpsert || !options.replace_where.empty()) {
    return Fail(ErrorKind::kUsage,
                "{} is not spread over a cluster; pass the data frame's toArrow(), or let Spark "
                "write it",
                options.replace_where.empty() ? "an upsert" : "replace_where");
  }
  ARROW_ASSIGN_OR_RAISE(const Table table, Table::OpenOrEmpty(std::move(storage)));
  const auto anew = [&](Transaction& transaction, const Transaction*) {
    return write(transaction);
  };
  return WholeWriter(schema, anew, options, context).Run(table);
}

Result<Outcome> Write(storage::StoragePtr storage, const ReaderPtr& data,
                      const WriteOptions& options, Context& context) {
  ARROW_RETURN_NOT_OK(CheckCombination(options));
  ARROW_ASSIGN_OR_RAISE(const Table table, Table::OpenOrEmpty(std::move(storage)));
  if (options.mode != WriteMode::kUpsert && options.replace_where.empty()) {
    const auto write = [&](Transaction& transaction,
                           const Transaction* earlier) -> Result<int64_t> {
      ARROW_ASSIGN_OR_RAISE(
          const ReaderPtr rows,
          earlier == nullptr ? data : RowsOf(*earlier, *data->schema(), options.change.budget));
      return WriteRows(rows, options.change, transaction, context);
    };
    return WholeWriter(data->schema(), write, options, context).Run(table);
  }
  ARROW_ASSIGN_OR_RAISE(const auto spool, SpoolInput(data, options.change.budget, context));
  if (options.mode == WriteMode::kOverwrite) {
    const Operation operation{"WRITE",
                              {{"mode", "Overwrite"}, {"predicate", options.replace_where}}};
    return Edit(table, spool->schema(), options, operation, context, [&](RowEditor& editor) {
      return ReplaceWhere(editor, *spool, options.replace_where);
    });
  }
  const MergeSpec spec = UpsertBy(options.key);
  return Edit(
      table, spool->schema(), options, MergeOperation(spec), context, [&](RowEditor& editor) {
        ARROW_RETURN_NOT_OK(
            MatchColumns(*editor.table().schema(), *spool->schema(), /*ignore_others=*/false));
        return MergeInto(editor, *spool, spec);
      });
}

Result<Outcome> Delete(const Table& table, const std::string& where, const ChangeOptions& options,
                       Context& context) {
  return Edit(
      table, nullptr, {.change = options}, {"DELETE", {{"predicate", where}}}, context,
      [&](RowEditor& editor) { return ApplyWhere(editor, {Clause::Action::kDelete}, where); });
}

Result<Outcome> Update(const Table& table, const StringMap& values, const std::string& where,
                       const ChangeOptions& options, Context& context) {
  return Edit(table, nullptr, {.change = options}, {"UPDATE", {{"predicate", where}}}, context,
              [&](RowEditor& editor) {
                return ApplyWhere(editor, {Clause::Action::kUpdate, "", values}, where);
              });
}

Result<Outcome> Merge(const Table& table, const ReaderPtr& data, const MergeSpec& spec,
                      SchemaMode schema_mode, const ChangeOptions& options, Context& context) {
  if (schema_mode == SchemaMode::kOverwrite)
    return Fail(ErrorKind::kUsage, "a merge cannot overwrite the schema");
  ARROW_ASSIGN_OR_RAISE(const auto spool, SpoolInput(data, options.budget, context));
  return Edit(table, spool->schema(), {.schema_mode = schema_mode, .change = options},
              MergeOperation(spec), context,
              [&](RowEditor& editor) { return MergeInto(editor, *spool, spec); });
}

}  // namespace lakefeed::delta
