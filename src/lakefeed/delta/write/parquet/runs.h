#pragma once

#include <cstdint>
#include <span>

#include <arrow/buffer_builder.h>

#include "lakefeed/core/error.h"

// Parquet's hybrid of run lengths and bit packing. A page is one run: the compressor that follows
// finds shorter ones at less cost.
namespace lakefeed::delta {

/// Appends the definition levels of a column that is not nested, behind their size.
Status AppendLevels(const arrow::TypedBufferBuilder<bool>& valid, arrow::BufferBuilder& out);

/// Appends indexes into a dictionary of `entries` values, behind their width in bits.
Status AppendIndexes(std::span<const uint16_t> indexes, size_t entries, arrow::BufferBuilder& out);

}  // namespace lakefeed::delta
