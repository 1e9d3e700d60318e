#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "lakefeed/core/batch.h"
#include "lakefeed/history/index/row_set.h"
#include "lakefeed/history/index/workspace.h"

namespace lakefeed::history {

/// Holds rows that may have changed until the comparison has decided, so that the source is read
/// only once. Rows are numbered as they are put in. Thread-safe.
class RowSpool {
 public:
  RowSpool(std::shared_ptr<Spill> spill, SchemaPtr schema)
      : spill_(std::move(spill)), schema_(std::move(schema)) {}

  /// Returns the number of the batch's first row.
  Result<int64_t> Put(const arrow::RecordBatch& batch);

  int64_t rows() const { return rows_; }

  /// Calls `body(worker, batch)` with the rows in `wanted`, on `workers` threads.
  Status Replay(const RowSet& wanted, int workers, const Cancellation& cancellation,
                const std::function<Status(int, const BatchPtr&)>& body) const;

 private:
  struct Held {
    Spill::Block block;
    int64_t first_row;
    int64_t rows;
  };

  std::shared_ptr<Spill> spill_;
  SchemaPtr schema_;
  std::mutex mutex_;
  std::vector<Held> batches_;
  int64_t rows_ = 0;
};

}  // namespace lakefeed::history
