#pragma once

#include <cstdint>
#include <memory>

#include "lakefeed/core/budget.h"
#include "lakefeed/delta/write/statistics.h"
#include "lakefeed/delta/write/transaction.h"

namespace lakefeed::delta {

struct FileOptions {
  int64_t target_file_bytes = 128 * kMiB;
  int64_t row_group_bytes = 64 * kMiB;  ///< Before compression.
  StatsColumns stats;
};

/// The options that the table's properties ask for, within `budget`.
FileOptions FileOptionsFor(const Snapshot& snapshot, const Budget& budget);

/// Writes batches of one schema as Parquet files and adds them to a transaction. Use one for each
/// thread.
class DataWriter {
 public:
  DataWriter(Transaction& transaction, FileOptions options);
  ~DataWriter();
  DataWriter(DataWriter&&) noexcept;

  Status Write(const arrow::RecordBatch& batch);

  /// Ends the open file, if any. Rows are not in the transaction before this.
  Status Finish();

 private:
  struct OpenFile;

  Status Open(const arrow::RecordBatch& first_batch);
  Status EndRowGroup();

  Transaction& transaction_;
  FileOptions options_;
  std::unique_ptr<OpenFile> file_;
};

}  // namespace lakefeed::delta
