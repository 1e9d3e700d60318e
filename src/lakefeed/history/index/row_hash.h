#pragma once

#include <cstdint>
#include <vector>

#include "lakefeed/core/batch.h"

namespace lakefeed::history {

/// A hash of each row's content. It depends on column names but not on their order, on the width
/// of integers and floats, or on columns that are NULL; so it survives an added column.
std::vector<uint64_t> HashRows(const arrow::RecordBatch& batch);

/// A hash of each value, and zero for NULL.
std::vector<uint64_t> HashValues(const arrow::Array& values);

}  // namespace lakefeed::history
