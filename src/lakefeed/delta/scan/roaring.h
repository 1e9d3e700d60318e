#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "lakefeed/core/error.h"
#include "lakefeed/core/row_set.h"

// The portable 64-bit format of Roaring bitmaps. Debian's CRoaring reads past the end of a damaged
// bitmap, and checking one first is no less work than decoding it.
namespace lakefeed::delta {

/// Refuses a bitmap that is malformed or has a row at or past `rows`.
Result<RowSet> DecodeRoaring(std::string_view bytes, int64_t rows);

std::string EncodeRoaring(const RowSet& rows);

}  // namespace lakefeed::delta
