#include "lakefeed/core/parquet_input.h"

#include <algorithm>

#include <parquet/size_statistics.h>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/budget.h"

namespace lakefeed {

Result<std::unique_ptr<parquet::arrow::FileReader>> OpenParquet(
    const std::shared_ptr<arrow::io::RandomAccessFile>& input,
    const std::shared_ptr<parquet::FileMetaData>& footer) {
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_buffer_size(16 * kKiB);
  properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrow_properties;
  arrow_properties.set_pre_buffer(false);
  arrow_properties.set_batch_size(kMaxBatchRows);
  arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  parquet::arrow::FileReaderBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Open(input, properties, footer));
  return builder.properties(arrow_properties)->Build();
}

std::vector<int> LeavesOf(const parquet::arrow::SchemaField& field) {
  if (field.is_leaf()) return {field.column_index};
  std::vector<int> leaves;
  for (const auto& child : field.children) {
    const std::vector<int> inside = LeavesOf(child);
    leaves.insert(leaves.end(), inside.begin(), inside.end());
  }
  return leaves;
}

// A dictionary hides how large repeated values are, unless the writer recorded their size.
int64_t RowsPerBatch(const parquet::RowGroupMetaData& group, const std::vector<int>& leaves,
                     int64_t batch_bytes) {
  int64_t bytes = 0;
  for (const int leaf : leaves) {
    const auto chunk = group.ColumnChunk(leaf);
    const auto sizes = chunk->size_statistics();
    bytes += std::max(chunk->total_uncompressed_size(),
                      sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0);
  }
  const int64_t row_bytes =
      1 + std::max<int64_t>(0, bytes / std::max<int64_t>(1, group.num_rows()));
  return std::clamp<int64_t>(batch_bytes / row_bytes, 1, kMaxBatchRows);
}

}  // namespace lakefeed
