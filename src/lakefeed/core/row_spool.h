#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/context.h"
#include "lakefeed/core/row_set.h"
#include "lakefeed/core/spill.h"

namespace lakefeed {

/// Holds the rows of a stream in scratch space, so that they can be read again. Rows are numbered
/// as they are put in. Put is thread-safe.
class RowSpool {
 public:
  RowSpool(std::shared_ptr<Spill> spill, SchemaPtr schema)
      : spill_(std::move(spill)), schema_(std::move(schema)) {}

  /// Returns the number of the batch's first row.
  Result<int64_t> Put(const arrow::RecordBatch& batch);

  const SchemaPtr& schema() const { return schema_; }
  int64_t rows() const { return rows_; }
  /// The size of the rows in memory.
  int64_t bytes() const { return bytes_; }

  /// The batch for which Put returned `first_row`.
  Result<BatchPtr> BatchAt(int64_t first_row) const;

  /// All rows in order. The spool must outlive the reader.
  ReaderPtr Read() const;

  /// Calls `body(worker, batch)` with the rows in `wanted`, on `workers` threads.
  Status Replay(const RowSet& wanted, int workers, const Cancellation& cancellation,
                const std::function<Status(int, const BatchPtr&)>& body) const;

 private:
  struct Held {
    Spill::Block block;
    int64_t first_row;
    int64_t rows;
  };

  Result<BatchPtr> Get(const Held& held) const;

  std::shared_ptr<Spill> spill_;
  SchemaPtr schema_;
  std::mutex mutex_;
  std::vector<Held> batches_;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace lakefeed
