#pragma once

#include <memory>
#include <vector>

#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/statistics.h>

#include "lakefeed/core/batch.h"

namespace lakefeed {

/// A reader that checks page checksums, buffers little, and reads INT96 as microseconds. Passing
/// the `footer` of an earlier reader spares parsing it again.
Result<std::unique_ptr<parquet::arrow::FileReader>> OpenParquet(
    const std::shared_ptr<arrow::io::RandomAccessFile>& input,
    const std::shared_ptr<parquet::FileMetaData>& footer = nullptr);

/// The numbers of the Parquet columns that make up a field.
std::vector<int> LeavesOf(const parquet::arrow::SchemaField& field);

/// Those columns of a row group, in batches of about `batch_bytes`. `leaves` are ascending. It is
/// an error if they end before the number of rows that the footer gives.
Result<ReaderPtr> ReadRowGroup(const std::shared_ptr<arrow::io::RandomAccessFile>& input,
                               const std::shared_ptr<parquet::FileMetaData>& footer, int group,
                               const std::vector<int>& leaves, int64_t batch_bytes);

}  // namespace lakefeed
