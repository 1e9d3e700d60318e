#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "lakefeed/core/budget.h"
#include "lakefeed/delta/write/statistics.h"
#include "lakefeed/delta/write/transaction.h"

namespace lakefeed::delta {

struct FileOptions {
  int64_t target_file_bytes = 128 * kMiB;
  int64_t row_group_bytes = 64 * kMiB;  ///< Before compression.
  StatsColumns stats;
  bool encode_in_parallel = false;  ///< For a writer that is the only one at work.
  std::optional<std::string> clustering_provider;
  /// Told of each file that ends because it is full, once it is durable. Any thread may call it.
  std::function<void(const DataFile&)> on_full_file;
  /// The same for every file.
  std::function<void(const DataFile&)> on_file;
};

struct FilePlace {
  TextPairs partition_values;
  bool is_change_file = false;
};

/// The physical path of each column that the table is clustered by.
std::vector<Names> ClusteringColumns(const Snapshot& snapshot);

/// The logical names of those of them that are top-level columns.
Names ClusteringNames(const Snapshot& snapshot);

/// The options that the table's properties ask for, within `budget`.
FileOptions FileOptionsFor(const Snapshot& snapshot, const Budget& budget);

/// Writes batches of one physical schema and one partition as Parquet files of a transaction.
class DataWriter {
 public:
  DataWriter(Transaction& transaction, FileOptions options, FilePlace place);
  ~DataWriter();
  DataWriter(DataWriter&&) noexcept;

  Status Write(const arrow::RecordBatch& batch);

  bool is_open() const { return file_ != nullptr; }

  /// Moves the buffered rows from memory to the open file, if any.
  Status EndRowGroup();

  /// Ends the open file, if any. Rows are not in the transaction before this.
  Status Finish();

 private:
  struct OpenFile;

  Status End(bool full);
  Status Open(const arrow::RecordBatch& first_batch);

  Transaction& transaction_;
  FileOptions options_;
  FilePlace place_;
  std::unique_ptr<OpenFile> file_;
};

}  // namespace lakefeed::delta
