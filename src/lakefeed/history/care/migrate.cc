#include <algorithm>
#include <deque>
#include <utility>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/history/care/chore.h"
#include "lakefeed/history/care/companions.h"
#include "lakefeed/history/care/migration.h"
#include "lakefeed/history/format/key_types.h"
#include "lakefeed/history/load/history_writer.h"
#include "lakefeed/history/views/current.h"

namespace lakefeed::history {
namespace {

/// Refuses a conversion under which two keys could become one, and so mix their histories.
Status CheckStaysApart(const ArrayPtr& before, const ArrayPtr& after, const std::string& name) {
  if (KeepsValuesApart(*before->type(), *after->type())) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Converted back, Convert(after, before->type()));
  for (int64_t row = 0; row < before->length(); ++row) {
    if (before->RangeEquals(row, row + 1, row, back.values)) continue;
    return Fail(ErrorKind::kData,
                "the key column '{}' has {}, which would not be the same as {}; keep its type, or "
                "use string",
                name, ValueExcerpt(*before, row), delta::TypeName(*after->type()));
  }
  return Status::OK();
}

/// The plan under which values are converted: the migration decides about misfits, not the loads.
Plan ForConverting(Plan plan, bool misfits_as_null) {
  plan.settings.shape.misfits_as_null = misfits_as_null;
  return plan;
}

class Migrator {
 public:
  Migrator(const ChoreAttempt& attempt, const HistoryTable& history, Migration migration,
           bool misfits_as_null)
      : attempt_(attempt),
        history_(history),
        migration_(std::move(migration)),
        converting_(ForConverting(migration_.plan, misfits_as_null)) {}

  Result<ChoreResult> Run() {
    ChoreResult result{.version = attempt_.table.version(), .changes = migration_.changes};
    if (result.changes.empty()) return result;
    ARROW_RETURN_NOT_OK(plan_.key_changed ? StartOnNewKey() : Define());
    if (migration_.rewrites) {
      ARROW_RETURN_NOT_OK(Rewrite());
      result.files_rewritten = std::ssize(attempt_.table.snapshot().files);
    }
    if (!migration_.renames.empty() && !plan_.settings.shape.filter.empty()) {
      Notice(
          "its --where stays as written; if the source renames a column in it, load once with the "
          "new --where and --accept-changes");
    }
    if (attempt_.dry_run) return result;
    for (delta::TableWriter& writer : writers_) ARROW_RETURN_NOT_OK(writer.Finish());
    delta::Operation operation{"MIGRATE", {{"changes", Join(result.changes, "; ")}}};
    // The log may lack the new key of a row that was changed before now.
    if (!plan_.key_changed) CarryLogMark(transaction_, operation);
    ARROW_ASSIGN_OR_RAISE(const delta::Table table,
                          transaction_.Commit(operation, workspace_.context));
    result.version = table.version();
    result.committed = true;
    if (const Status tended = TendCompanions(workspace_, table).status(); !tended.ok()) {
      workspace_.context.Notice("the tables that follow it are left to the next load: " +
                                tended.message());
    }
    return result;
  }

 private:
  void Notice(const std::string& text) const {
    workspace_.context.Notice(fmt::format("{}: {}", attempt_.table.location(), text));
  }

  Status Define() {
    delta::Snapshot wanted = transaction_.planned();
    wanted.schema = plan_.table_schema;
    PartitionByMonth(wanted, plan_.by_month);
    wanted.metadata.configuration = WithSettings(wanted.metadata.configuration, plan_.settings);
    ErasedList::RenameColumns(wanted.metadata.configuration, migration_.renames);
    ARROW_RETURN_NOT_OK(transaction_.SetMetadata(std::move(wanted)));
    transaction_.NoteRead({});
    const delta::FileOptions files =
        FileOptionsOf(transaction_.planned(), plan_.settings.key, workspace_.budget);
    for (int worker = 0; worker < workspace_.budget.workers(); ++worker)
      writers_.emplace_back(transaction_, files);
    return Status::OK();
  }

  bool IsOrWasKey(const std::string& name) const {
    return Contains(plan_.settings.key, name) ||
           std::ranges::any_of(plan_.settings.former_keys,
                               [&](const FormerKey& former) { return Contains(former.key, name); });
  }

  /// The data columns of `stored`, under their new names and in their new types.
  Result<ShapedRows> Reshape(const arrow::RecordBatch& stored, Shaper& shaper) const {
    const arrow::ArrayVector before = ColumnsNamed(stored, history_.data_schema->field_names());
    arrow::FieldVector fields;
    for (const ArrayPtr& values : before)
      fields.push_back(arrow::field(plan_.columns[fields.size()].field->name(), values->type()));
    ARROW_ASSIGN_OR_RAISE(
        ShapedRows rows,
        shaper.Shape({arrow::RecordBatch::Make(arrow::schema(fields), stored.num_rows(), before)}));
    for (int i = 0; i < std::ssize(before); ++i) {
      if (IsOrWasKey(fields[i]->name()))
        ARROW_RETURN_NOT_OK(CheckStaysApart(before[i], rows.batch->column(i), fields[i]->name()));
    }
    return rows;
  }

  Status Write(int worker, const arrow::RecordBatch& rows, const Stamp& stamp) {
    if (attempt_.dry_run) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const BatchPtr stamped,
                          Stamped(rows, stamp, transaction_.planned().schema));
    return writers_[worker].Write(stamped);
  }

  Status Rewrite() {
    const delta::Table& table = attempt_.table;
    ARROW_ASSIGN_OR_RAISE(const RowSpace space, RowSpace::Make(table, table.snapshot().files));
    workspace_.context.progress().Begin("Rewriting the history", space.rows());
    Shaper shaper(converting_, Shaper::Input::kStoredRows);
    ARROW_RETURN_NOT_OK(
        space.Scan(workspace_, table.schema(), [&](int worker, const BatchPtr& stored, int64_t) {
          ARROW_ASSIGN_OR_RAISE(const ShapedRows shaped, Reshape(*stored, shaper));
          BatchPtr rows = shaped.batch;
          for (const auto& field : plan_.settings.mirror ? arrow::FieldVector() : SystemFields()) {
            ARROW_ASSIGN_OR_RAISE(
                rows, rows->AddColumn(0, field->name(), stored->GetColumnByName(field->name())));
          }
          return Write(worker, *rows, {});
        }));
    transaction_.SetReplacesAll();
    transaction_.SetLosesRowIds();
    if (shaper.misfits() > 0)
      Notice(Counted(shaper.misfits(), "value") + " did not fit and became NULL");
    if (shaper.rounded() > 0) Notice("--type rounded " + Counted(shaper.rounded(), "value"));
    return Status::OK();
  }

  Status AddKeys(const ShapedRows& rows, EntryAppender& entries) const {
    for (const int position : plan_.key) {
      if (rows.batch->column(position)->null_count() == 0) continue;
      return Fail(ErrorKind::kData,
                  "'{}' is NULL in a current row, so it cannot be part of the key; load the rows "
                  "that have it first",
                  rows.batch->column_name(position));
    }
    for (int64_t row = 0; !plan_.key.empty() && row < rows.size(); ++row)
      ARROW_RETURN_NOT_OK(entries.Add({.key = rows.keys[row]}));
    return Status::OK();
  }

  // As when a load changes the key, the new one begins with a full load: here, of the current rows.
  // Earlier rows keep the old key, under which alone they need be unique.
  Status StartOnNewKey() {
    ARROW_ASSIGN_OR_RAISE(const CurrentRows current, FindCurrentRows(workspace_, history_));
    const bool appends = !plan_.settings.mirror;
    const Stamp stamp{.timestamp_micros = std::max<int64_t>(0, current.last_timestamp_micros) + 1,
                      .is_full_load = true};
    if (appends) migration_.plan.settings.former_keys.back().until_micros = stamp.timestamp_micros;
    ARROW_RETURN_NOT_OK(Define());
    workspace_.context.progress().Begin("Checking the new key", current.space.rows());
    Shaper shaper(converting_, Shaper::Input::kStoredRows);
    EntrySetBuilder keys(workspace_);
    ARROW_RETURN_NOT_OK(current.space.Scan(
        workspace_, history_.data_schema, [&](int worker, const BatchPtr& batch, int64_t first) {
          ARROW_ASSIGN_OR_RAISE(const BatchPtr live, current.KeepLive(batch, first));
          ARROW_ASSIGN_OR_RAISE(const ShapedRows rows, Reshape(*live, shaper));
          ARROW_RETURN_NOT_OK(AddKeys(rows, keys[worker]));
          return appends ? Write(worker, *rows.batch, stamp) : Status::OK();
        }));
    ARROW_ASSIGN_OR_RAISE(const EntrySetPtr entries, keys.Finish());
    ARROW_RETURN_NOT_OK(FindCandidates(workspace_, {}, *entries, plan_.key_schema));
    if (!appends || current.live.Count() > 0 || attempt_.table.snapshot().files.empty())
      return Status::OK();
    return Write(0, *RowWithoutColumns(), {stamp.timestamp_micros, true, true});
  }

  const ChoreAttempt& attempt_;
  const Workspace& workspace_ = attempt_.workspace;
  const HistoryTable& history_;
  Migration migration_;
  const Plan& plan_ = migration_.plan;
  Plan converting_;
  delta::Transaction transaction_{attempt_.table, attempt_.id};
  std::deque<delta::TableWriter> writers_;
};

std::string WhyNot(const MigrateOptions& options, const delta::Table& table) {
  const auto history = HistoryTable::From(table);
  if (!history.ok()) {
    return HasSettings(table.snapshot().metadata.configuration)
               ? ""
               : "no load has made it; lakefeed alter changes such a table";
  }
  const bool only_partitions = options.renames.empty() && options.types.empty() && !options.key;
  if (only_partitions && history->settings.mirror) return "a mirror has no load months";
  return MissingColumn(options, *history);
}

}  // namespace

Chore ParseMigrate(Arguments& in) {
  const MigrateOptions options{
      in.Map("rename"), in.Map("types"), in.List("key"), TakePartitioning(in),
      in.Choice("on_misfit", std::array<std::string_view, 2>{"refuse", "null"}) == 1};
  if (options.renames.empty() && options.types.empty() && !options.key && !options.by_month)
    in.Reject("say what to change, with --rename, --type, --key or --partition-by");
  const auto migrate = [options](const ChoreAttempt& attempt) -> Result<ChoreResult> {
    ARROW_ASSIGN_OR_RAISE(const HistoryTable history, HistoryTable::From(attempt.table));
    ARROW_ASSIGN_OR_RAISE(Migration migration, PlanMigration(options, history));
    return Migrator(attempt, history, std::move(migration), options.misfits_as_null).Run();
  };
  return {.needs_lease = true,
          .why_not = [options](const delta::Table& table) { return WhyNot(options, table); },
          .attempt = migrate};
}

}  // namespace lakefeed::history
