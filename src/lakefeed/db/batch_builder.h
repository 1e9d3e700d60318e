#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "lakefeed/db/source.h"

namespace lakefeed::db {

/// Collects a stream's rows into batches, cut by row count and by bytes.
class BatchBuilder {
 public:
  static Result<BatchBuilder> Make(const ScanRequest& request);

  /// Stays valid for the life of this object.
  arrow::ArrayBuilder& column(size_t index) { return *columns_[index]; }

  /// Gives the current row a NULL in place of a value that does not fit.
  Status AppendMisfit(size_t index, std::string what);

  /// For a reader that fills one column of many rows at a time, and has appended the NULL itself.
  void NoteMisfit(Misfit misfit) { misfits_.push_back(std::move(misfit)); }

  int64_t rows() const { return rows_; }

  void EndRow(int64_t bytes) {
    ++rows_;
    bytes_ += bytes;
  }

  bool full() const { return rows_ >= batch_rows_ || bytes_ >= batch_bytes_; }

  /// The rows so far, or the end-of-stream batch if there are none.
  Result<SourceBatch> Finish();

 private:
  SchemaPtr schema_;
  std::vector<std::unique_ptr<arrow::ArrayBuilder>> columns_;
  std::vector<Misfit> misfits_;
  int64_t batch_bytes_ = 0;
  int64_t batch_rows_ = 0;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace lakefeed::db
