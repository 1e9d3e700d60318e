#pragma once

#include <cstdint>
#include <memory>

#include <arrow/buffer_builder.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include "lakefeed/core/batch.h"

namespace lakefeed::delta {

/// The most rows that an encoder takes at once.
constexpr int64_t kMaxSliceRows = 2048;

/// Encodes the values of one column that are not NULL, plainly or by a dictionary: the two
/// encodings that every reader has. It also finds their bounds.
class ValueEncoder {
 public:
  /// Null for a type that only Arrow's writer handles.
  static std::unique_ptr<ValueEncoder> Make(const arrow::DataType& type,
                                            const parquet::ColumnDescriptor& column);
  virtual ~ValueEncoder() = default;

  /// Adds values to the page. Under `by_dictionary` it is false, with none added, if the
  /// dictionary is full. All values of one page must be added in the same way.
  virtual Result<bool> Append(const arrow::ArraySpan& values, bool by_dictionary) = 0;
  virtual int64_t page_bytes() const = 0;
  /// Appends the page's values to `out`, and starts the next page.
  virtual Status EndPage(bool by_dictionary, arrow::BufferBuilder& out) = 0;

  struct Summary {
    int32_t dictionary_values = 0;
    int64_t text_bytes = 0;
    parquet::EncodedStatistics bounds;
  };
  /// Appends the chunk's dictionary to `out`, and starts the next chunk.
  virtual Result<Summary> EndChunk(arrow::BufferBuilder& out) = 0;
};

}  // namespace lakefeed::delta
