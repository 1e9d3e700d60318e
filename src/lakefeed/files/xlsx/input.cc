#include "lakefeed/files/xlsx/input.h"

#include <utility>

#include "lakefeed/files/column_guess.h"
#include "lakefeed/files/time_text.h"
#include "lakefeed/files/xlsx/cells.h"
#include "lakefeed/files/xlsx/table_rows.h"

namespace lakefeed::files::xlsx {
namespace {

using Kind = Cell::Kind;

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

Result<std::optional<int64_t>> AppendNextRow(TableRows& rows, const std::vector<size_t>& positions,
                                             std::span<ValueAppender> columns) {
  ARROW_ASSIGN_OR_RAISE(const bool more, rows.Next());
  if (!more) return std::nullopt;
  const Row& row = rows.row();
  int64_t bytes = 0;
  auto cell = row.cells.begin();
  for (size_t i = 0; i < columns.size(); ++i) {
    while (cell != row.cells.end() && cell->column < positions[i]) ++cell;
    const bool null = cell == row.cells.end() || cell->column != positions[i];
    const Status status = null ? columns[i].AppendNull() : Append(*cell, columns[i]);
    if (!status.ok()) return About(CellName(row.number, positions[i]), status);
    bytes += null ? 0 : std::ssize(cell->text);
  }
  return bytes;
}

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
  std::vector<ValueAppender> columns;
  std::vector<size_t> positions;
  for (size_t i = 0; i < surveys.size(); ++i) {
    if (!surveys[i].used()) continue;
    ARROW_ASSIGN_OR_RAISE(Column column, surveys[i].Decide(i, habits, context));
    if (layout.header.has_header && !surveys[i].named()) {
      context.Notice(
          fmt::format("column {} has no name and is called {}", ColumnLetters(i), column.name));
    }
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), ValueAppender::Make(std::move(column), context));
    positions.push_back(i);
  }
  return ReadRows(std::move(columns), options,
                  [shared = std::make_shared<TableRows>(std::move(rows)), positions](auto values) {
                    return AppendNextRow(*shared, positions, values);
                  });
}

}  // namespace lakefeed::files::xlsx
