#include "lakefeed/files/xlsx/input.h"

#include <utility>

#include "lakefeed/files/column_guess.h"
#include "lakefeed/files/csv_layout.h"
#include "lakefeed/files/time_text.h"
#include "lakefeed/files/xlsx/cells.h"
#include "lakefeed/files/xlsx/sheet.h"

namespace lakefeed::files::xlsx {
namespace {

using Kind = Cell::Kind;
using BookPtr = std::shared_ptr<Workbook>;

/// Where the table is in a sheet.
struct Layout {
  CsvLayout header;
  size_t first_column = 0;  ///< Of the header's names.
  int64_t first_row = 0;
};

bool IsBlank(const Row& row) {
  return std::ranges::all_of(row.cells, [](const Cell& cell) { return Strip(cell.text).empty(); });
}

// The header is found by the rules for CSV.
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

/// The rows of the sheet that are rows of the table, without the cells that mean NULL.
class TableRows {
 public:
  static Result<TableRows> Open(const BookPtr& book, const Layout& layout,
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

  const Row& row() const { return row_; }

  Result<bool> Next() {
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
    if (null_ != "")
      std::erase_if(row_.cells, [&](const Cell& cell) { return cell.text == null_; });
    return true;
  }

  void Report(Context& context) const {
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

 private:
  // Sheets often list blank rows below the table, just for their formats.
  Result<bool> ReadAhead() {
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

bool SpellsValue(std::string_view text) {
  for (const char mark : {'.', ','}) {
    if (const auto number = ReadNumber(text, mark)) return number->finite && !number->code;
  }
  return ReadTime(text, true) || ReadTime(text, false);
}

/// Decides a column's type by the kinds of its cells. Text is parsed only for a declared type.
class Survey {
 public:
  Survey(const std::string& given, size_t number, const InputOptions& options)
      : name_(given.empty() ? fmt::format("column_{}", number) : given),
        named_(!given.empty()),
        declared_(DeclaredType(options, name_)),
        spelling_(declared_, options, ',') {}

  bool named() const { return named_; }
  bool used() const { return named_ || text_ || error_ || !kinds_.empty(); }

  void Add(const Cell& cell, int64_t row) {
    if (cell.kind == Kind::kText || cell.kind == Kind::kError) {
      if (Strip(cell.text, kPadding).empty()) return;
      std::optional<Example>& first = cell.kind == Kind::kText ? text_ : error_;
      if (!first) first = Example{row, Excerpt(cell.text)};
      if (declared_) spelling_.Add(cell.text, row);
      texts_spell_values_ = texts_spell_values_ && SpellsValue(Strip(cell.text, kPadding));
      return;
    }
    has_clock_ |= cell.kind == Kind::kTimestamp;
    const Kind kind = cell.kind == Kind::kTimestamp ? Kind::kDate : cell.kind;
    if (!Contains(kinds_, kind)) {
      kinds_.push_back(kind);
      odd_ = {row, cell.text};
    }
    const auto number = kind == Kind::kNumber ? ReadNumber(cell.text, '.') : std::nullopt;
    if (number) numbers_.Add(*number);
  }

  void Vote(Habits& habits) const {
    if (declared_ && text_) spelling_.Vote(habits);
  }

  Result<Column> Decide(size_t position, const Habits& habits, Context& context) const {
    const auto blame = [&](const Example& example, std::string_view remedy) {
      context.Notice(fmt::format("column '{}' is text, and has '{}' in {}{}", name_, example.text,
                                 CellName(example.line, position), remedy));
    };
    const bool is_text = !declared_ || declared_->id() == arrow::Type::STRING;
    if (error_ && is_text) {
      blame(*error_, fmt::format("; --null '{}' reads that error as NULL", error_->text));
    }
    if (declared_) return spelling_.Decide(name_, habits, context);
    TypePtr type = kinds_.size() == 1 && !text_ && !error_ ? TypeOf(kinds_[0]) : nullptr;
    if (!type && !kinds_.empty() && !error_) {
      blame(text_.value_or(odd_), " among values of another kind; --type converts them");
    } else if (text_ && texts_spell_values_) {
      blame(*text_, "; --type converts such numbers and dates");
    }
    return Column{name_, type ? type : arrow::utf8()};
  }

 private:
  TypePtr TypeOf(Kind kind) const {
    if (kind == Kind::kNumber) return numbers_.type();
    if (kind == Kind::kBoolean) return arrow::boolean();
    return has_clock_ ? WallClockType() : arrow::date32();
  }

  std::string name_;
  bool named_;
  TypePtr declared_;
  ColumnGuess spelling_;
  std::vector<Kind> kinds_;  ///< Other than text and errors.
  bool has_clock_ = false;
  bool texts_spell_values_ = true;
  NumberRange numbers_;
  Example odd_;  ///< The first value of the last kind.
  std::optional<Example> text_;
  std::optional<Example> error_;
};

/// One for each column of the sheet, up to the last that is used.
Result<std::vector<Survey>> SurveyColumns(TableRows rows, const Layout& layout,
                                          const InputOptions& options, Context& context) {
  std::vector<Survey> columns;
  const Names& names = layout.header.names;
  const auto reach = [&](size_t width) {
    for (size_t i = columns.size(); i < width; ++i) {
      const bool named = i >= layout.first_column && i - layout.first_column < names.size();
      columns.emplace_back(named ? names[i - layout.first_column] : "", i + 1, options);
    }
  };
  reach(layout.first_column + names.size());
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const bool more, rows.Next());
    if (!more) break;
    for (const Cell& cell : rows.row().cells) {
      reach(cell.column + 1);
      columns[cell.column].Add(cell, rows.row().number);
    }
  }
  rows.Report(context);
  return columns;
}

// A number's own point must not be taken for the separator of thousands in the column's texts.
Status Append(const Cell& cell, ValueAppender& values) {
  const bool comma = cell.kind == Kind::kNumber && values.column().decimal_mark == ',';
  return comma ? values.Append(ReplaceAll(cell.text, ".", ",")) : values.Append(cell.text);
}

struct Batches {
  TableRows rows;
  int64_t batch_bytes = 0;
  std::vector<ValueAppender> columns;
  std::vector<size_t> positions;

  Result<BatchPtr> Next() {
    int64_t count = 0;
    for (int64_t bytes = 0; count < kMaxBatchRows && bytes < batch_bytes; ++count) {
      ARROW_ASSIGN_OR_RAISE(const bool more, rows.Next());
      if (!more) break;
      const Row& row = rows.row();
      auto cell = row.cells.begin();
      for (size_t i = 0; i < columns.size(); ++i) {
        while (cell != row.cells.end() && cell->column < positions[i]) ++cell;
        const bool null = cell == row.cells.end() || cell->column != positions[i];
        const Status status = null ? columns[i].AppendNull() : Append(*cell, columns[i]);
        if (!status.ok()) return About(CellName(row.number, positions[i]), status);
        bytes += 8 + (null ? 0 : std::ssize(cell->text));
      }
    }
    return FinishBatch(columns, count);
  }
};

}  // namespace

Result<ReaderPtr> ReadWorkbook(const InputFile& file, const InputOptions& options,
                               Context& context) {
  ARROW_ASSIGN_OR_RAISE(const BookPtr book, OpenWorkbook(file, options, context));
  ARROW_ASSIGN_OR_RAISE(const Layout layout, FindTable(book, options, context));
  ARROW_ASSIGN_OR_RAISE(TableRows first_pass, TableRows::Open(book, layout, options, context));
  ARROW_ASSIGN_OR_RAISE(const auto surveys,
                        SurveyColumns(std::move(first_pass), layout, options, context));
  Habits habits;
  for (const Survey& survey : surveys) survey.Vote(habits);
  ARROW_ASSIGN_OR_RAISE(TableRows rows, TableRows::Open(book, layout, options, context));
  auto batches = std::make_shared<Batches>(Batches{std::move(rows), options.budget.batch_bytes()});
  for (size_t i = 0; i < surveys.size(); ++i) {
    if (!surveys[i].used()) continue;
    ARROW_ASSIGN_OR_RAISE(Column column, surveys[i].Decide(i, habits, context));
    if (layout.header.has_header && !surveys[i].named()) {
      context.Notice(
          fmt::format("column {} has no name and is called {}", ColumnLetters(i), column.name));
    }
    ARROW_ASSIGN_OR_RAISE(batches->columns.emplace_back(),
                          ValueAppender::Make(std::move(column), context));
    batches->positions.push_back(i);
  }
  const SchemaPtr schema = SchemaOf(batches->columns);
  ARROW_RETURN_NOT_OK(CheckColumnNames(schema->field_names(), options));
  return MakeReader(schema, [batches] { return batches->Next(); });
}

}  // namespace lakefeed::files::xlsx
