#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <parquet/column_writer.h>
#include <parquet/metadata.h>

#include "lakefeed/delta/write/parquet/page_compressor.h"
#include "lakefeed/delta/write/parquet/value_encoder.h"

namespace lakefeed::delta {

/// Holds one column of a row group as compressed pages, until the group is written. Its memory and
/// what it has learned about the column carry over to the next group.
class ChunkEncoder {
 public:
  /// `column` and `settings` must outlive this.
  ChunkEncoder(std::unique_ptr<ValueEncoder> values, const parquet::ColumnDescriptor& column,
               const parquet::WriterProperties& settings);

  Status Append(const arrow::ArrayData& values);
  Status EndPage();
  /// Writes the chunk, whose last page must have ended. Returns its size before compression.
  Result<int64_t> Write(const std::shared_ptr<arrow::io::OutputStream>& out,
                        parquet::ColumnChunkMetaDataBuilder& metadata);

 private:
  struct Page {
    int64_t offset;
    int64_t size;
    int64_t raw_size;
    int32_t rows;
    bool by_dictionary;
  };

  Status AppendSlice(const arrow::ArraySpan& slice);
  void Describe(ValueEncoder::Summary summary, parquet::ColumnChunkMetaDataBuilder& metadata) const;

  std::unique_ptr<ValueEncoder> values_;
  const parquet::ColumnDescriptor& column_;
  const parquet::WriterProperties& settings_;
  PageCompressor compressor_;
  bool by_dictionary_;
  arrow::TypedBufferBuilder<bool> valid_;  ///< For each row of the open page.
  arrow::BufferBuilder compressed_;
  std::vector<Page> pages_;
  int64_t nulls_ = 0;
};

}  // namespace lakefeed::delta
