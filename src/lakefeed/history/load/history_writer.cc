#include "lakefeed/history/load/history_writer.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/parallel.h"
#include "lakefeed/history/load/key_batches.h"
#include "lakefeed/history/views/row_space.h"

namespace lakefeed::history {
namespace {

// Each worker makes a file of its own, so a small load uses one.
constexpr int64_t kRowsPerWorker = 250'000;

}  // namespace

delta::FileOptions FileOptionsOf(const delta::Snapshot& table, const Names& key,
                                 const Budget& budget) {
  delta::FileOptions files = delta::FileOptionsFor(table, budget);
  files.stats.named = key;
  for (const auto& field : SystemFields()) files.stats.named.push_back(field->name());
  return files;
}

delta::FileOptions FileOptionsOf(const Session& session) {
  delta::FileOptions files =
      FileOptionsOf(session.table.snapshot(), session.plan.settings.key, session.workspace.budget);
  files.target_file_bytes = session.options.target_file_bytes.value_or(files.target_file_bytes);
  return files;
}

HistoryWriter::HistoryWriter(const Session& session, delta::Transaction& transaction,
                             int64_t timestamp_micros,
                             std::function<void(const delta::DataFile&)> on_full_file)
    : session_(session),
      transaction_(transaction),
      timestamp_micros_(timestamp_micros),
      file_options_(FileOptionsOf(session)) {
  delta::FileOptions own = file_options_;
  own.on_full_file = std::move(on_full_file);
  for (int worker = 0; worker < session.workspace.budget.workers(); ++worker) {
    writers_.emplace_back(transaction, own);
  }
}

Status HistoryWriter::Write(int worker, const arrow::RecordBatch& rows, bool is_deleted,
                            bool is_full_load) {
  if (session_.options.dry_run) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(
      const BatchPtr stamped,
      Stamped(rows, {timestamp_micros_, is_deleted, is_full_load}, session_.plan.table_schema));
  return writers_[worker].Write(stamped);
}

Status HistoryWriter::WriteFullLoadRows(int worker, const BatchPtr& rows) {
  return Write(worker, *rows, /*is_deleted=*/false, /*is_full_load=*/true);
}

Status HistoryWriter::WriteChangedRows(const Changes& changes) {
  const int64_t count = changes.differences.tally.inserted + changes.differences.tally.updated;
  Context& context = session_.workspace.context;
  context.progress().Begin("Writing", count);
  const auto workers =
      static_cast<int>(std::min(std::ssize(writers_), 1 + (count / kRowsPerWorker)));
  return changes.spool->Replay(changes.differences.changed_rows, workers, context.cancellation(),
                               [&](int worker, const BatchPtr& rows) {
                                 context.progress().Advance(rows->num_rows());
                                 return Write(worker, *rows, /*is_deleted=*/false,
                                              /*is_full_load=*/false);
                               });
}

Status HistoryWriter::WriteMarkers(const EntrySet& gone) {
  const Workspace& workspace = session_.workspace;
  return ForEachKeyBatch(gone, session_.plan.key_schema, workspace.budget,
                         [&](const BatchPtr& keys) {
                           ARROW_RETURN_NOT_OK(workspace.context.cancellation().Check());
                           return Write(0, *keys, /*is_deleted=*/true, /*is_full_load=*/false);
                         });
}

Status HistoryWriter::WriteEmptyFullLoad() {
  return Write(0, *RowWithoutColumns(), /*is_deleted=*/true, /*is_full_load=*/true);
}

Status HistoryWriter::RewriteHistory(Shaper& shaper) {
  const delta::Table& table = session_.table;
  ARROW_ASSIGN_OR_RAISE(const RowSpace space, RowSpace::Make(table, table.snapshot().files));
  session_.workspace.context.progress().Begin("Rewriting the history", space.rows());
  ARROW_RETURN_NOT_OK(
      space.Scan(session_.workspace, table.schema(),
                 [&](int worker, const BatchPtr& batch, int64_t) -> Status {
                   ARROW_ASSIGN_OR_RAISE(const ShapedRows rows, shaper.Shape({batch}));
                   if (session_.options.dry_run) return Status::OK();
                   arrow::ArrayVector columns;
                   for (const auto& field : session_.plan.table_schema->fields()) {
                     const ArrayPtr shaped = rows.batch->GetColumnByName(field->name());
                     columns.push_back(shaped ? shaped : batch->GetColumnByName(field->name()));
                   }
                   return writers_[worker].Write(arrow::RecordBatch::Make(
                       session_.plan.table_schema, rows.size(), std::move(columns)));
                 }));
  transaction_.SetReplacesAll();
  transaction_.SetLosesRowIds();
  return Status::OK();
}

Status HistoryWriter::Finish() {
  const Workspace& workspace = session_.workspace;
  return RunTasks(writers_.size(), workspace.budget.workers(), workspace.context.cancellation(),
                  [&](int, size_t writer) { return writers_[writer].Finish(); });
}

}  // namespace lakefeed::history
