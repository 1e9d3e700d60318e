#pragma once

#include "lakefeed/files/csv_records.h"
#include "lakefeed/files/input.h"

namespace lakefeed::files {

/// Where the table is in a CSV file.
struct CsvLayout {
  CsvDialect dialect;
  int64_t skip_lines = 0;  ///< Above the header, or above the first row if there is none.
  bool has_header = true;
  Names names;  ///< One for each column, and empty where it has no name.
};

/// Looks only at the first rows.
Result<CsvLayout> DetectLayout(const TextFile& text, const InputOptions& options, Context& context);

}  // namespace lakefeed::files
