#pragma once

#include <cstdint>

#include "lakefeed/core/parquet_input.h"

namespace lakefeed {

/// The rows from `begin` up to `end`, counted from the start of a row group.
struct RowRange {
  int64_t begin = 0;
  int64_t end = 0;
};

/// Like ReadRowGroup, for some of its rows. A flat column's other pages are not decoded.
Result<ReaderPtr> ReadRowRange(const std::shared_ptr<arrow::io::RandomAccessFile>& input,
                               const std::shared_ptr<parquet::FileMetaData>& footer, int group,
                               const std::vector<int>& leaves, RowRange range, int64_t batch_bytes);

}  // namespace lakefeed
