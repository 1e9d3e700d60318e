#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "lakefeed/history/format/history_table.h"
#include "lakefeed/history/index/workspace.h"

namespace lakefeed::history {

/// Takes a batch and the number of its first row, and gives a batch with the rows to keep.
using NumberedStep = std::function<Result<BatchPtr>(const BatchPtr&, int64_t)>;

/// Some data files of a table, with their rows numbered one after another, so that one pass can
/// decide about rows and a later one can find them again.
class RowSpace {
 public:
  static Result<RowSpace> Make(delta::Table table, std::vector<delta::DataFile> files);

  int64_t rows() const { return first_rows_.back(); }
  const std::vector<delta::DataFile>& files() const { return files_; }
  int64_t first_row(size_t file) const { return first_rows_[file]; }

  /// Calls `body(worker, batch, first_row)` for every batch, with files spread over the workers.
  Status Scan(const Workspace& workspace, const SchemaPtr& fields,
              const std::function<Status(int, const BatchPtr&, int64_t)>& body) const;

  /// Reads `fields` of the files in order, and streams what `step` makes of them.
  ReaderPtr Stream(const Budget& budget, SchemaPtr fields, SchemaPtr result,
                   NumberedStep step) const;

 private:
  RowSpace(delta::Table table, std::vector<delta::DataFile> files)
      : table_(std::move(table)), files_(std::move(files)) {}

  Result<ReaderPtr> Open(size_t file, const Budget& budget, const SchemaPtr& fields) const;

  delta::Table table_;
  std::vector<delta::DataFile> files_;
  std::vector<int64_t> first_rows_ = {0};
};

/// The system columns of a batch that was read with SystemAnd().
class SystemValues {
 public:
  explicit SystemValues(const arrow::RecordBatch& batch)
      : timestamps_(As<arrow::TimestampArray>(*batch.column(0))),
        deleted_(As<arrow::BooleanArray>(*batch.column(1))),
        full_load_(As<arrow::BooleanArray>(*batch.column(2))) {}

  /// A row that another writer added without a time is older than all others.
  int64_t Timestamp(int64_t row) const;
  bool IsDeleted(int64_t row) const { return deleted_.IsValid(row) && deleted_.Value(row); }
  bool IsFullLoad(int64_t row) const { return full_load_.IsValid(row) && full_load_.Value(row); }

 private:
  const arrow::TimestampArray& timestamps_;
  const arrow::BooleanArray& deleted_;
  const arrow::BooleanArray& full_load_;
};

/// sql2deltalake could write a key twice with one `__timestamp`. The row with the greater delta
/// column is then the newer.
class TieBreak {
 public:
  explicit TieBreak(const HistoryTable& history);

  /// `names`, and the column that Ranks needs.
  Names With(Names names) const;
  /// One number for each row.
  std::vector<uint64_t> Ranks(const arrow::RecordBatch& batch) const;

 private:
  std::string column_;  ///< Empty if there is none that is a long or a timestamp.
};

/// The system fields, then the named ones.
Result<SchemaPtr> SystemAnd(const HistoryTable& history, const Names& names);

arrow::ArrayVector ColumnsNamed(const arrow::RecordBatch& batch, const Names& names);

}  // namespace lakefeed::history
