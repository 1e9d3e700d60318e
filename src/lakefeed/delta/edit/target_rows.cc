#include "lakefeed/delta/edit/target_rows.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/delta/scan/row_ids.h"

namespace lakefeed::delta {

Result<std::vector<int64_t>> RowsThatPass(const Candidates& rows, const Filter& filter) {
  ArrayPtr passes;
  if (filter) {
    ARROW_ASSIGN_OR_RAISE(passes, filter->Evaluate(rows.columns, rows.rows));
  }
  std::vector<int64_t> chosen;
  for (int64_t row = 0; row < rows.rows; ++row) {
    if (!passes || IsTrue(*passes, row)) chosen.push_back(row);
  }
  return chosen;
}

Status ForEachTargetBatch(
    const RowEditor& editor, const DataFile& file, const std::function<bool(int)>& needed,
    const Filter& skip_by,
    const std::function<Status(const Candidates&, const arrow::Int64Array&)>& body) {
  const arrow::Schema& schema = *editor.schema();
  std::vector<int> columns;
  arrow::FieldVector fields;
  for (int column = 0; column < schema.num_fields(); ++column) {
    if (!needed(column)) continue;
    columns.push_back(column);
    fields.push_back(schema.field(column));
  }
  fields.push_back(PositionField());
  ARROW_ASSIGN_OR_RAISE(
      const ReaderPtr batches,
      ReadFile(editor.table(), file, arrow::schema(fields), editor.budget(), skip_by));
  return ForEachBatch(*batches, [&](const BatchPtr& batch) {
    ARROW_RETURN_NOT_OK(editor.context().cancellation().Check());
    editor.context().progress().Advance(batch->num_rows());
    Candidates rows{arrow::ArrayVector(schema.num_fields()), batch->num_rows()};
    for (int i = 0; i < std::ssize(columns); ++i) rows.columns[columns[i]] = batch->column(i);
    return body(rows, As<arrow::Int64Array>(*batch->columns().back()));
  });
}

Status ApplyToFile(int worker, const RowEditor& editor, const DataFile& file,
                   const ClauseList& clauses, const Filter& filter, const RowSet* skipped,
                   RowSet& removed) {
  const auto needed = [&](int column) {
    return clauses.Reads(column) || (filter && Contains(filter->inputs(), column));
  };
  return ForEachTargetBatch(
      editor, file, needed, filter,
      [&](const Candidates& rows, const arrow::Int64Array& positions) {
        ARROW_ASSIGN_OR_RAISE(std::vector<int64_t> chosen, RowsThatPass(rows, filter));
        if (skipped != nullptr) {
          std::erase_if(chosen,
                        [&](int64_t row) { return skipped->Contains(positions.Value(row)); });
        }
        if (chosen.empty()) return Status::OK();
        ARROW_ASSIGN_OR_RAISE(const Candidates candidates, rows.Take(chosen));
        return clauses.Apply(worker, candidates,
                             [&](int64_t row) { removed.Insert(positions.Value(chosen[row])); });
      });
}

Status ApplyWhere(RowEditor& editor, const Clause& clause, const std::string& where) {
  const Snapshot& snapshot = editor.table().snapshot();
  ARROW_ASSIGN_OR_RAISE(const Filter filter, MakeFilter(snapshot, where));
  ARROW_ASSIGN_OR_RAISE(const ClauseList clauses,
                        ClauseList::Bind({clause}, editor, editor.schema(), nullptr));
  editor.transaction().NoteRead(filter);
  const std::vector<DataFile> files = FilesThatMayMatch(snapshot, filter);
  editor.context().progress().Begin("Changing rows", 0);
  return RunTasks(
      files.size(), editor.budget().workers(), editor.context().cancellation(),
      [&](int worker, size_t index) {
        ARROW_ASSIGN_OR_RAISE(const int64_t rows, CountRows(editor.table(), files[index]));
        RowSet removed(rows);
        ARROW_RETURN_NOT_OK(
            ApplyToFile(worker, editor, files[index], clauses, filter, nullptr, removed));
        return editor.RemoveRows(worker, files[index], std::move(removed));
      });
}

}  // namespace lakefeed::delta
