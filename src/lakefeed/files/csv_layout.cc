#include "lakefeed/files/csv_layout.h"

#include "lakefeed/files/number_text.h"
#include "lakefeed/files/time_text.h"
#include "lakefeed/files/value_appender.h"

namespace lakefeed::files {
namespace {

using Rows = std::span<const CsvRecord>;

/// The first records that are not blank, as one delimiter splits them.
struct Sample {
  char delimiter = ',';
  std::vector<CsvRecord> rows;
  Status status;
  std::pair<int, size_t> score;  ///< How many rows have the usual width, and that width.
};

/// The count and value of the most frequent width above one; of equals, the greatest.
template <typename Measure>
std::pair<int, size_t> UsualWidth(Rows rows, const Measure& measure) {
  std::map<size_t, int> counts;
  std::pair<int, size_t> best;
  for (const CsvRecord& row : rows) {
    const size_t width = std::invoke(measure, row);
    if (width > 1) best = std::max(best, {++counts[width], width});
  }
  return best;
}

Result<Sample> TakeSample(const TextFile& text, char delimiter, int64_t skip_lines) {
  ARROW_ASSIGN_OR_RAISE(CsvRecords records, CsvRecords::Open(text, {delimiter}, skip_lines));
  Sample sample{.delimiter = delimiter};
  CsvRecord row;
  for (size_t bytes = 0; sample.rows.size() < kSampleRows && bytes < kSampleBytes;) {
    const auto more = records.Next(row);
    sample.status = more.status();
    if (!more.ValueOr(false)) break;
    if (row.Extent() == 0) continue;
    for (const CsvField& field : row.fields) bytes += sizeof(field) + field.text.size();
    sample.rows.push_back(row);
  }
  sample.score = UsualWidth(sample.rows, [](const CsvRecord& one) { return one.fields.size(); });
  return sample;
}

// Excel's first line "sep=;" names the delimiter.
Result<std::string> Candidates(const TextFile& text, const InputOptions& options,
                               CsvLayout& layout) {
  ARROW_ASSIGN_OR_RAISE(const auto stream, TextStream::Open(text));
  ARROW_RETURN_NOT_OK(stream->Extend());
  const std::string_view line =
      Strip(stream->rest().substr(0, stream->rest().find_first_of("\r\n")), "\"");
  const bool hinted = line.size() == 5 && Lower(line).starts_with("sep=");
  layout.skip_lines = options.skip_rows.value_or(hinted ? 1 : 0);
  if (!options.delimiter) return std::string(hinted ? line.substr(4) : ",;\t|");
  const std::string& given = *options.delimiter;
  if (given == "tab" || given == "\\t") return "\t";
  if (given.size() == 1 && IsUtf8(given) && Strip(given, "\"\r\n") == given) return given;
  return Fail(ErrorKind::kUsage, "--delimiter takes one character or 'tab', not '{}'",
              Excerpt(given));
}

Result<Sample> BestSample(const TextFile& text, std::string_view candidates, int64_t skip_lines) {
  ARROW_ASSIGN_OR_RAISE(Sample best, TakeSample(text, candidates[0], skip_lines));
  char rival = 0;
  for (const char delimiter : candidates.substr(1)) {
    ARROW_ASSIGN_OR_RAISE(Sample sample, TakeSample(text, delimiter, skip_lines));
    // A delimiter that splits only a few rows, and not the first, is part of their text.
    if (sample.score.first == 0 || (sample.rows[0].fields.size() == 1 &&
                                    2 * int64_t{sample.score.first} < std::ssize(sample.rows))) {
      continue;
    }
    if (sample.score == best.score && sample.status.ok() && best.status.ok()) rival = delimiter;
    if (sample.score <= best.score) continue;
    best = std::move(sample);
    rival = 0;
  }
  if (rival != 0) {
    return Fail(ErrorKind::kUsage,
                "line {}: both '{}' and '{}' could be the delimiter; add --delimiter",
                best.rows[0].line, best.delimiter, rival);
  }
  ARROW_RETURN_NOT_OK(best.status);
  if (best.rows.empty()) return Fail(ErrorKind::kData, "it has no header and no rows");
  return best;
}

bool IsValue(const CsvField& field) {
  const std::string_view text = Strip(field.text);
  const auto number = ReadNumber(text, '.');
  return (number && number->finite) ||
         ReadNumber(text, ',').value_or(NumberText{.finite = false}).finite ||
         ReadTime(text, true) || ReadTime(text, false);
}

bool NamesKnownColumns(const CsvRecord& row, const InputOptions& options) {
  return std::ranges::any_of(row.fields, [&](const CsvField& field) {
    return DeclaredType(options, std::string(Strip(field.text))) != nullptr;
  });
}

/// Whether the first row has a word above a column that holds mostly numbers or dates.
bool HeadsValues(Rows rows) {
  for (size_t i = 0; i < rows[0].fields.size(); ++i) {
    if (IsValue(rows[0].fields[i]) || Strip(rows[0].fields[i].text).empty()) continue;
    const auto values = std::ranges::count_if(rows.subspan(1), [&](const CsvRecord& row) {
      return i < row.fields.size() && IsValue(row.fields[i]);
    });
    if (values > 0 && 2 * values >= std::ssize(rows) - 1) return true;
  }
  return false;
}

/// The number of rows above the header. Being narrow does not suffice to make a row a title.
size_t TitleRows(Rows rows, const InputOptions& options) {
  const size_t usual = UsualWidth(rows, &CsvRecord::Extent).second;
  size_t at = 0;
  while (rows[at].Extent() < usual) ++at;
  if (at == 0 || NamesKnownColumns(rows[0], options)) return 0;
  const CsvRecord& header = rows[at];
  const bool apart = header.line > rows[at - 1].line + 1;
  const bool words = std::ranges::none_of(header.fields, IsValue);
  const bool found =
      NamesKnownColumns(header, options) || (apart && !IsValue(header.fields[0])) ||
      (words && (HeadsValues(rows.subspan(at)) || (rows[0].Extent() == 1 && usual > 2)));
  return found ? at : 0;
}

bool IsSpaced(const CsvRecord& row) {
  const auto rest = std::span(row.fields).subspan(1);
  const auto spaced = [](const CsvField& field) { return field.text.starts_with(' '); };
  return std::ranges::any_of(rest, spaced) && std::ranges::all_of(rest, [&](const CsvField& field) {
           return field.quoted || spaced(field);
         });
}

}  // namespace

Result<CsvLayout> DetectLayout(const TextFile& text, const InputOptions& options,
                               Context& context) {
  CsvLayout layout{.has_header = options.header.value_or(true)};
  ARROW_ASSIGN_OR_RAISE(const std::string candidates, Candidates(text, options, layout));
  ARROW_ASSIGN_OR_RAISE(const Sample sample, BestSample(text, candidates, layout.skip_lines));
  if (sample.delimiter != candidates[0]) {
    context.Notice(fmt::format("the delimiter is taken to be '{}'; --delimiter names another",
                               Printable({&sample.delimiter, 1})));
  }
  const Rows rows = SkipTitle(sample.rows, options, context);
  layout.dialect = {.delimiter = sample.delimiter,
                    .spaced = layout.has_header && IsSpaced(rows[0])};
  if (layout.dialect.spaced) context.Notice("the space after each delimiter is dropped");
  ARROW_RETURN_NOT_OK(NameColumns(rows, options, layout));
  return layout;
}

Rows SkipTitle(Rows sample, const InputOptions& options, Context& context) {
  const size_t titles =
      options.header != false && !options.skip_rows ? TitleRows(sample, options) : 0;
  if (titles > 0) {
    context.Notice(
        fmt::format("the header is taken to be line {}, and what is above it is "
                    "skipped; --skip-rows changes that",
                    sample[titles].line));
  }
  return sample.subspan(titles);
}

Status NameColumns(Rows rows, const InputOptions& options, CsvLayout& layout) {
  const CsvRecord& first = rows[0];
  if (!layout.has_header) {
    const SchemaPtr& table = options.table_schema;
    const bool matches = table && table->fields().size() == first.fields.size();
    layout.names = matches ? table->field_names() : Names(first.fields.size());
    return Status::OK();
  }
  const auto value = std::ranges::find_if(first.fields, IsValue);
  if (!options.header && value != first.fields.end() && !NamesKnownColumns(first, options) &&
      !HeadsValues(rows)) {
    return Fail(ErrorKind::kUsage,
                "line {}: '{}' looks more like a value than a column name; add "
                "--no-header, --header or --skip-rows",
                first.line, Excerpt(value->text));
  }
  layout.skip_lines = first.line - 1;
  for (const CsvField& field : first.fields) layout.names.emplace_back(Strip(field.text));
  return Status::OK();
}

}  // namespace lakefeed::files
