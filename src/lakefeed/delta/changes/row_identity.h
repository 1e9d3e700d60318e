#pragma once

#include <cstdint>
#include <vector>

#include "lakefeed/core/batch.h"

// When two rows of one schema are the same row: NULL equals NULL and NaN equals NaN, -0.0 differs
// from 0.0, and the order of a map's entries does not count.
namespace lakefeed::delta {

/// Equal for rows that are the same.
std::vector<uint64_t> HashRows(const arrow::RecordBatch& rows);

bool SameRow(const arrow::RecordBatch& left, int64_t left_row, const arrow::RecordBatch& right,
             int64_t right_row);

/// How many rows in a row are the same, from these two on.
int64_t SameRun(const arrow::RecordBatch& left, int64_t left_row, const arrow::RecordBatch& right,
                int64_t right_row);

}  // namespace lakefeed::delta
