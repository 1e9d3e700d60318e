#pragma once

#include "lakefeed/files/input.h"
#include "lakefeed/files/input_file.h"

namespace lakefeed::files::xlsx {

/// Reads one sheet to its end to decide the types, and then streams its rows.
Result<ReaderPtr> ReadWorkbook(const InputFile& file, const InputOptions& options,
                               Context& context);

}  // namespace lakefeed::files::xlsx
