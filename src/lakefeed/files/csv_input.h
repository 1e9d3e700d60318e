#pragma once

#include "lakefeed/files/input.h"
#include "lakefeed/files/text_stream.h"

namespace lakefeed::files {

/// Reads the file once to decide the columns, and again as the rows are asked for.
Result<ReaderPtr> ReadCsv(const TextFile& text, const InputOptions& options, Context& context);

}  // namespace lakefeed::files
