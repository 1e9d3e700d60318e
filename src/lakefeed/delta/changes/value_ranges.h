#pragma once

#include <string>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/text.h"

namespace lakefeed::delta {

/// SQL that holds for each of these rows, and that statistics and partition values can refute.
std::string RangesAround(const arrow::RecordBatchVector& rows, const Names& partition_columns);

}  // namespace lakefeed::delta
