#pragma once

#include <string_view>

#include "lakefeed/db/sink/destination.h"

namespace lakefeed::db::sink {

/// The values as the column's writer takes them, or an error for the first that the column would
/// alter. They have the capacity's type, or else are decimals that it holds, bytes, or text.
Result<ArrayPtr> Fit(const ArrayPtr& values, const StoredColumn& column);

/// The error for a value that the column would alter.
Status Refusal(const StoredColumn& column, const arrow::Array& values, int64_t row);

int64_t LengthIn(LengthUnit unit, std::string_view text);

}  // namespace lakefeed::db::sink
