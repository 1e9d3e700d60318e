#include "lakefeed/history/care/removal.h"

#include <atomic>
#include <utility>

#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/edit/row_editor.h"
#include "lakefeed/delta/scan/deletion_vector.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/delta/scan/row_ids.h"
#include "lakefeed/history/load/history_writer.h"

namespace lakefeed::history {
namespace {

Result<RowSet> ChosenPositions(const Removal& removal, const ChoreAttempt& attempt,
                               const delta::DataFile& file, int64_t rows) {
  const Workspace& workspace = attempt.workspace;
  const int last = removal.fields->num_fields();
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields,
                        removal.fields->AddField(last, delta::PositionField()));
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr batches,
                        delta::ReadFile(attempt.table, file, fields, workspace.budget));
  RowSet chosen(rows);
  int64_t before = 0;
  ARROW_RETURN_NOT_OK(ForEachBatch(*batches, [&](const BatchPtr& batch) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<bool> goes, removal.choose(file, batch, before));
    const auto& positions = As<arrow::Int64Array>(*batch->column(last));
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (goes[row]) chosen.Insert(positions.Value(row));
    }
    before += batch->num_rows();
    workspace.context.progress().Advance(batch->num_rows());
    return workspace.context.cancellation().Check();
  }));
  return chosen;
}

}  // namespace

Status RemoveRows(const Removal& removal, const ChoreAttempt& attempt,
                  delta::Transaction& transaction, ChoreResult& result) {
  const Workspace& workspace = attempt.workspace;
  delta::RowEditor editor(transaction,
                          FileOptionsOf(transaction.planned(), removal.key, workspace.budget),
                          workspace.budget, workspace.context, /*use_vectors=*/false);
  std::atomic<int64_t> rows_removed = 0;
  std::atomic<int64_t> files_rewritten = 0;
  workspace.context.progress().Begin("Rewriting files", 0);
  ARROW_RETURN_NOT_OK(RunTasks(
      removal.files.size(), workspace.budget.workers(), workspace.context.cancellation(),
      [&](int worker, size_t index) -> Status {
        const delta::DataFile& file = removal.files[index];
        ARROW_ASSIGN_OR_RAISE(const int64_t rows, delta::CountRows(attempt.table, file));
        ARROW_ASSIGN_OR_RAISE(RowSet positions, ChosenPositions(removal, attempt, file, rows));
        rows_removed += positions.Count();
        if (removal.purges_vectors) {
          ARROW_ASSIGN_OR_RAISE(const RowSet hidden,
                                delta::ReadDeletedRows(*attempt.table.storage(), file, rows));
          positions.InsertAll(hidden);
        }
        if (positions.Count() > 0) ++files_rewritten;
        return attempt.dry_run ? Status::OK()
                               : editor.RemoveRows(worker, file, std::move(positions));
      }));
  result.rows_removed += rows_removed;
  result.files_rewritten += files_rewritten;
  return editor.Finish().status();
}

}  // namespace lakefeed::history
