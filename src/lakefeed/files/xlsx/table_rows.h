#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "lakefeed/files/csv_layout.h"
#include "lakefeed/files/xlsx/sheet.h"

namespace lakefeed::files::xlsx {

using BookPtr = std::shared_ptr<Workbook>;

/// Where the table is in a sheet.
struct Layout {
  CsvLayout header;
  size_t first_column = 0;  ///< Of the header's names.
  int64_t first_row = 0;
};

/// The header is found by the rules for CSV.
Result<Layout> FindTable(const BookPtr& book, const InputOptions& options, Context& context);

/// The rows of the sheet that are rows of the table, without the cells that mean NULL.
class TableRows {
 public:
  static Result<TableRows> Open(const BookPtr& book, const Layout& layout,
                                const InputOptions& options, Context& context);

  /// False after the last.
  Result<bool> Next();
  const Row& row() const { return row_; }

  /// Tells of the rows that were skipped, or look odd.
  void Report(Context& context) const;

 private:
  Result<bool> ReadAhead();

  std::unique_ptr<Sheet> sheet_;
  Names names_;
  std::optional<std::string> null_;
  bool keeps_blanks_ = false;
  Row row_;
  Row ahead_;
  int64_t blank_rows_ = 0;
  int64_t listed_blanks_ = 0;  ///< Since the last row.
  int64_t repeated_headers_ = 0;
  bool ends_in_total_ = false;
};

}  // namespace lakefeed::files::xlsx
