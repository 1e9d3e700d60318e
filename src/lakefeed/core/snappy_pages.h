#pragma once

#include <memory>

#include <parquet/column_reader.h>

namespace lakefeed {

/// Uncompresses the pages of a Snappy column, which `packed` gives as they are stored. Throws on
/// damage, as Parquet's own readers do.
std::unique_ptr<parquet::PageReader> UncompressPages(std::unique_ptr<parquet::PageReader> packed);

}  // namespace lakefeed
