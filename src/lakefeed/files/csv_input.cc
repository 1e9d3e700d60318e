#include "lakefeed/files/csv_input.h"

#include <utility>

#include "lakefeed/files/column_guess.h"
#include "lakefeed/files/csv_layout.h"

namespace lakefeed::files {
namespace {

/// The records that are rows of the table.
struct CsvRows {
  CsvRecords records;
  CsvLayout layout;
  std::optional<std::string> null;
  CsvRecord row;
  int64_t blank_rows = 0;
  int64_t short_rows = 0;
  int64_t repeated_headers = 0;

  static Result<CsvRows> Open(const TextFile& text, const CsvLayout& layout,
                              const InputOptions& options) {
    ARROW_ASSIGN_OR_RAISE(auto records, CsvRecords::Open(text, layout.dialect, layout.skip_lines));
    CsvRows rows{std::move(records), layout, options.null};
    if (layout.has_header) ARROW_RETURN_NOT_OK(rows.records.Next(rows.row));
    return rows;
  }

  bool IsNull(size_t column) const {
    if (column >= row.fields.size()) return true;
    const CsvField& field = row.fields[column];
    return !field.quoted && (field.text.empty() || field.text == null);
  }

  // With one column a blank line is how NULL is written. With more it is usually decoration.
  bool IsBlank() const {
    const size_t width = layout.names.size();
    if (width == 1 || row.Extent() > 0) return false;
    return row.fields.size() < width ||
           (null != "" && std::ranges::none_of(row.fields, &CsvField::quoted));
  }

  bool IsHeader() const {
    return layout.has_header && layout.names.size() > 1 &&
           std::ranges::equal(row.fields, layout.names, {}, &CsvField::text);
  }

  Result<bool> Next() {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const bool more, records.Next(row));
      if (!more) return false;
      if (!IsBlank() && !IsHeader()) break;
      ++(IsBlank() ? blank_rows : repeated_headers);
    }
    const size_t width = layout.names.size();
    if (row.Extent() > width) {
      return Fail(ErrorKind::kData,
                  "line {}: '{}' lies beyond the table's {}; quote values that hold "
                  "the delimiter, or check --delimiter and --skip-rows",
                  row.line, Excerpt(row.fields[row.Extent() - 1].text),
                  Counted(std::ssize(layout.names), "column"));
    }
    if (row.fields.size() >= width || layout.names[row.fields.size()].empty()) return true;
    // Spreadsheets leave out empty cells at the end, but a note or a cut-off file is no such row.
    if (row.fields.size() == 1 || !row.terminated) {
      return Fail(ErrorKind::kData,
                  "line {}: the row that begins '{}' has {} of {} fields; complete or remove it",
                  row.line, Excerpt(row.fields[0].text), row.fields.size(), width);
    }
    ++short_rows;
    return true;
  }

  void Report(Context& context) const {
    if (!row.fields.empty() && Lower(Strip(row.fields[0].text, " :")) == "total") {
      context.Notice(fmt::format("line {} looks like a total, but is read as a row", row.line));
    }
    if (blank_rows > 0) {
      context.Notice(fmt::format("skipped {}; --null '' keeps those that have every delimiter",
                                 Counted(blank_rows, "blank row")));
    }
    if (short_rows > 0)
      context.Notice(fmt::format("filled {} with NULL", Counted(short_rows, "short row")));
    if (repeated_headers > 0)
      context.Notice("skipped " + Counted(repeated_headers, "repeated header"));
  }
};

Result<std::optional<int64_t>> AppendNextRow(CsvRows& rows, const std::vector<size_t>& positions,
                                             std::span<ValueAppender> columns) {
  ARROW_ASSIGN_OR_RAISE(const bool more, rows.Next());
  if (!more) return std::nullopt;
  int64_t bytes = 0;
  for (size_t i = 0; i < columns.size(); ++i) {
    const bool null = rows.IsNull(positions[i]);
    const std::string_view text = null ? std::string_view() : rows.row.fields[positions[i]].text;
    const Status status = null ? columns[i].AppendNull() : columns[i].Append(text);
    if (!status.ok()) return About(LineName(rows.row.line), status);
    bytes += std::ssize(text);
  }
  return bytes;
}

struct Surveyed {
  std::string name;
  ColumnGuess guess;
  bool used = false;  ///< It has a name or a value.
};

Result<std::vector<Surveyed>> Survey(CsvRows& rows, const InputOptions& options) {
  std::vector<Surveyed> columns;
  for (const std::string& given : rows.layout.names) {
    const std::string name = given.empty() ? fmt::format("column_{}", columns.size() + 1) : given;
    columns.push_back(
        {name, ColumnGuess(DeclaredType(options, name), options, rows.layout.dialect.delimiter),
         !given.empty()});
  }
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const bool more, rows.Next());
    if (!more) return columns;
    for (size_t i = 0; i < columns.size(); ++i) {
      if (rows.IsNull(i)) continue;
      columns[i].guess.Add(rows.row.fields[i].text, rows.row.line);
      columns[i].used |= !rows.row.fields[i].text.empty();
    }
  }
}

}  // namespace

Result<ReaderPtr> ReadCsv(const TextFile& text, const InputOptions& options, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const CsvLayout layout, DetectLayout(text, options, context));
  ARROW_ASSIGN_OR_RAISE(CsvRows rows, CsvRows::Open(text, layout, options));
  ARROW_ASSIGN_OR_RAISE(const auto surveyed, Survey(rows, options));
  rows.Report(context);
  Habits habits;
  for (const Surveyed& column : surveyed) column.guess.Vote(habits);
  ARROW_ASSIGN_OR_RAISE(rows, CsvRows::Open(text, layout, options));
  std::vector<ValueAppender> columns;
  std::vector<size_t> positions;
  for (size_t i = 0; i < surveyed.size(); ++i) {
    if (layout.has_header && layout.names[i].empty()) {
      context.Notice(surveyed[i].used ? fmt::format("column {} has no name and is called {}", i + 1,
                                                    surveyed[i].name)
                                      : "skipped columns that have neither a name nor a value");
      if (!surveyed[i].used) continue;
    }
    ARROW_ASSIGN_OR_RAISE(Column column,
                          surveyed[i].guess.Decide(surveyed[i].name, habits, context));
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), ValueAppender::Make(std::move(column), context));
    positions.push_back(i);
  }
  return ReadRows(std::move(columns), options,
                  [shared = std::make_shared<CsvRows>(std::move(rows)), positions](auto values) {
                    return AppendNextRow(*shared, positions, values);
                  });
}

}  // namespace lakefeed::files
