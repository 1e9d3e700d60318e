#pragma once

#include "lakefeed/files/input.h"
#include "lakefeed/files/input_file.h"

namespace lakefeed::files {

/// Columns keep the file's Arrow types, except those named in `options.types`.
Result<ReaderPtr> ReadParquet(const InputFile& file, const InputOptions& options, Context& context);

}  // namespace lakefeed::files
