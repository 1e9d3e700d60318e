#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include <parquet/column_reader.h>

#include "lakefeed/core/batch.h"

namespace lakefeed {

/// One column of a row group, decoded into buffers of just the size it needs. Arrow's own reader
/// grows its buffers by doubling, and a caller that keeps the batches pays for the slack.
class FlatColumn {
 public:
  /// A null pointer for the types that are left to Arrow. The file must outlive the column.
  /// Text is read about `max_bytes` at a time, however well the file compresses it.
  static std::unique_ptr<FlatColumn> Open(
      const parquet::ColumnDescriptor& stored, const TypePtr& type,
      const std::function<std::unique_ptr<parquet::PageReader>()>& pages, int64_t max_bytes);

  virtual ~FlatColumn() = default;

  /// At least one value, and at most `rows`, which the column must still have. May throw.
  virtual Result<ArrayPtr> Read(int64_t rows) = 0;
};

}  // namespace lakefeed
