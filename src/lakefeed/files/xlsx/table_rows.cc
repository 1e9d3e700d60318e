#include "lakefeed/files/xlsx/table_rows.h"

#include <utility>

#include "lakefeed/files/xlsx/cells.h"

namespace lakefeed::files::xlsx {
namespace {

bool IsBlank(const Row& row) {
  return std::ranges::all_of(row.cells, [](const Cell& cell) { return Strip(cell.text).empty(); });
}

}  // namespace

Result<Layout> FindTable(const BookPtr& book, const InputOptions& options, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const auto sheet, Sheet::Open(book, context));
  std::vector<CsvRecord> sample;
  Layout layout{{.has_header = options.header.value_or(true)}, kMaxColumns};
  Row row;
  for (size_t bytes = 0; sample.size() < kSampleRows && bytes < kSampleBytes;) {
    ARROW_ASSIGN_OR_RAISE(const bool more, sheet->Next(row));
    if (!more) break;
    if (row.number <= options.skip_rows.value_or(0) || IsBlank(row)) continue;
    CsvRecord& record = sample.emplace_back(CsvRecord{.line = row.number});
    record.fields.resize(row.cells.back().column + 1);
    for (Cell& cell : row.cells) {
      bytes += cell.text.size();
      record.fields[cell.column] = {std::move(cell.text)};
    }
    bytes += record.fields.size() * sizeof(CsvField);
    layout.first_column = std::min(layout.first_column, row.cells[0].column);
  }
  if (sample.empty()) {
    return Fail(ErrorKind::kData, "its sheet '{}' has no header and no rows",
                Excerpt(book->sheet_name));
  }
  size_t width = 0;
  for (CsvRecord& record : sample) {
    record.fields.erase(record.fields.begin(),
                        record.fields.begin() + static_cast<int64_t>(layout.first_column));
    width = std::max(width, record.fields.size());
  }
  if (!layout.header.has_header) sample[0].fields.resize(width);
  const auto rows = SkipTitle(sample, options, context);
  ARROW_RETURN_NOT_OK(NameColumns(rows, options, layout.header));
  layout.first_row = rows[0].line + (layout.header.has_header ? 1 : 0);
  return layout;
}

Result<TableRows> TableRows::Open(const BookPtr& book, const Layout& layout,
                                  const InputOptions& options, Context& context) {
  TableRows rows;
  ARROW_ASSIGN_OR_RAISE(rows.sheet_, Sheet::Open(book, context));
  rows.names_ = layout.header.has_header ? layout.header.names : Names();
  std::erase(rows.names_, "");
  rows.null_ = options.null;
  rows.keeps_blanks_ = options.null == "" || layout.header.names.size() == 1;
  rows.row_.number = layout.first_row - 1;
  return rows;
}

Result<bool> TableRows::Next() {
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const bool more, ReadAhead());
    if (!more) return false;
    if (keeps_blanks_ && ahead_.number > row_.number + 1) {
      row_ = {row_.number + 1};
      return true;
    }
    blank_rows_ += ahead_.number - row_.number - 1;
    std::swap(row_, ahead_);
    const bool header =
        names_.size() > 1 && std::ranges::equal(row_.cells, names_, {}, &Cell::text);
    if (!header) break;
    ++repeated_headers_;
  }
  ends_in_total_ = !row_.cells.empty() && Lower(Strip(row_.cells[0].text, " :")) == "total";
  if (null_ != "") std::erase_if(row_.cells, [&](const Cell& cell) { return cell.text == null_; });
  return true;
}

void TableRows::Report(Context& context) const {
  if (ends_in_total_) {
    context.Notice(fmt::format("row {} looks like a total, but is read as a row", row_.number));
  }
  if (const int64_t blank = blank_rows_ + listed_blanks_; blank > 0) {
    context.Notice(fmt::format("skipped {}; --null '' keeps them", Counted(blank, "blank row")));
  }
  if (repeated_headers_ > 0) {
    context.Notice("skipped " + Counted(repeated_headers_, "repeated header"));
  }
}

// Sheets often list blank rows below the table, just for their formats.
Result<bool> TableRows::ReadAhead() {
  if (ahead_.number > row_.number) return true;
  for (listed_blanks_ = 0;;) {
    ARROW_ASSIGN_OR_RAISE(const bool more, sheet_->Next(ahead_));
    if (!more) break;
    if (ahead_.number <= row_.number) continue;
    const bool blank = names_.size() == 1 ? ahead_.cells.empty() : IsBlank(ahead_);
    if (!blank || null_ == "") return true;
    ++listed_blanks_;
  }
  ahead_ = {};
  return false;
}

}  // namespace lakefeed::files::xlsx
