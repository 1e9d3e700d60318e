#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "lakefeed/db/sink/destination.h"

namespace lakefeed::db::postgres {

/// Whether we know the binary format of every column, for these values.
bool HasBinaryForm(const sink::Columns& columns, const arrow::ArrayVector& values);

/// Each appends rows in one of COPY's formats, from `row` on, until `out` has `enough` bytes or
/// the rows end, and gives the next row.
Result<int64_t> EncodeBinary(const sink::Columns& columns, const arrow::ArrayVector& values,
                             int64_t row, size_t enough, std::string& out);
/// Money is written for the C locale.
int64_t EncodeText(const sink::Columns& columns, const arrow::ArrayVector& values, int64_t row,
                   size_t enough, std::string& out);

}  // namespace lakefeed::db::postgres
