#pragma once

#include <arrow/io/interfaces.h>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/context.h"

namespace lakefeed::files::xlsx {

/// Writes one sheet with a header, and returns the number of rows. Nothing reaches `out` unless
/// all rows fit.
Result<int64_t> WriteWorkbook(arrow::RecordBatchReader& rows, arrow::io::OutputStream& out,
                              Context& context);

}  // namespace lakefeed::files::xlsx
