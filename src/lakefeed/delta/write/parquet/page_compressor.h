#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include <arrow/buffer_builder.h>
#include <arrow/util/compression.h>

#include "lakefeed/core/error.h"

namespace lakefeed::delta {

/// Compresses the pages of one column. Under ZSTD it tries now and then how much the search for
/// repeats gains on this column, and searches less, or not at all, where that is little.
class PageCompressor {
 public:
  explicit PageCompressor(arrow::Compression::type codec) : codec_(codec) {}

  /// Appends the compressed page to `out`.
  Status Compress(std::string_view page, arrow::BufferBuilder& out);

 private:
  Status ChooseStride(std::string_view sample, arrow::BufferBuilder& scratch);

  arrow::Compression::type codec_;
  std::unique_ptr<arrow::util::Codec> other_codec_;
  int stride_ = 0;  ///< The bytes between places where ZSTD looks for a repeat; zero for its own.
  int64_t large_pages_ = 0;
};

}  // namespace lakefeed::delta
