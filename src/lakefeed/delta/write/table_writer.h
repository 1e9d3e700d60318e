#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/delta/log/column_mapping.h"
#include "lakefeed/delta/write/data_writer.h"
#include "lakefeed/delta/write/row_rules.h"

namespace lakefeed::delta {

/// Writes rows into a transaction as the planned table wants them: checked against its rules,
/// split by partition, and under their physical names. Use one for each thread.
class TableWriter {
 public:
  enum class Content : uint8_t {
    kNewRows,
    kCopiedRows,  ///< They are in the table already, so its rules are not checked again.
    kChanges,     ///< For the change feed.
  };

  /// Batches have the table's columns, then any row facts or `_change_type`; the same in each.
  TableWriter(Transaction& transaction, FileOptions options, Content content = Content::kNewRows);

  Status Write(const BatchPtr& rows);

  /// Ends all open files. Rows are not in the transaction before this.
  Status Finish();

 private:
  struct Partition {
    DataWriter writer;
    arrow::RecordBatchVector pending;
    int64_t pending_bytes = 0;
    int64_t last_flush = 0;
  };

  Status Prepare(const arrow::Schema& schema);
  Result<BatchPtr> Physical(const arrow::RecordBatch& rows) const;
  Result<Partition*> PartitionOf(const arrow::RecordBatch& rows, int64_t row, std::string_view key);
  Status Distribute(const arrow::RecordBatch& rows, const BatchPtr& physical);
  Status Flush(Partition& partition);
  Status MakeRoom();

  Transaction& transaction_;
  FileOptions options_;
  Content content_;
  std::optional<RowRules> rules_;
  std::vector<int> partition_columns_;
  std::vector<int> stored_columns_;
  SchemaPtr stored_schema_;    ///< With logical names.
  SchemaPtr physical_schema_;  ///< Null before the first batch.
  std::map<std::string, Partition, std::less<>> partitions_;
  int64_t pending_bytes_ = 0;
  int64_t flushes_ = 0;
};

}  // namespace lakefeed::delta
