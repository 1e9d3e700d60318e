#pragma once

#include "lakefeed/files/csv_records.h"
#include "lakefeed/files/input.h"

namespace lakefeed::files {

// The layout is decided from this much of a file.
constexpr size_t kSampleRows = 200;
constexpr size_t kSampleBytes = 4 * kMiB;

/// Where the table is in a CSV file.
struct CsvLayout {
  CsvDialect dialect;
  int64_t skip_lines = 0;  ///< Above the header, or above the first row if there is none.
  bool has_header = true;
  Names names;  ///< One for each column, and empty where it has no name.
};

/// Looks only at the first rows.
Result<CsvLayout> DetectLayout(const TextFile& text, const InputOptions& options, Context& context);

/// Of the first rows that are not blank, those from the header on.
std::span<const CsvRecord> SkipTitle(std::span<const CsvRecord> sample, const InputOptions& options,
                                     Context& context);

/// Sets the names by the first of `rows`. Refuses a header that looks like values.
Status NameColumns(std::span<const CsvRecord> rows, const InputOptions& options, CsvLayout& layout);

}  // namespace lakefeed::files
