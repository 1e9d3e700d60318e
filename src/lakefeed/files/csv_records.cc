#include "lakefeed/files/csv_records.h"

namespace lakefeed::files {
namespace {

constexpr size_t kNone = std::string_view::npos;

/// The position after the line break at `at`, or nothing if the text so far cannot tell.
std::optional<size_t> PastLineBreak(const TextStream& text, size_t at) {
  const std::string_view rest = text.rest();
  if (at + 1 >= rest.size()) return text.ended() ? std::optional(rest.size()) : std::nullopt;
  return at + (rest.substr(at, 2) == "\r\n" ? 2 : 1);
}

}  // namespace

size_t CsvRecord::Extent() const {
  size_t extent = fields.size();
  while (extent > 0 && Strip(fields[extent - 1].text).empty()) --extent;
  return extent;
}

Result<CsvRecords> CsvRecords::Open(const TextFile& text, CsvDialect dialect, int64_t skip_lines) {
  CsvRecords records;
  records.dialect_ = dialect;
  ARROW_ASSIGN_OR_RAISE(records.text_, TextStream::Open(text));
  TextStream& stream = *records.text_;
  while (stream.line() <= skip_lines && !(stream.ended() && stream.rest().empty())) {
    const size_t end = std::min(stream.rest().find_first_of("\r\n"), stream.rest().size());
    if (const auto next = PastLineBreak(stream, end)) {
      stream.Consume(*next);
    } else {
      ARROW_RETURN_NOT_OK(stream.Extend());
    }
  }
  return records;
}

Result<bool> CsvRecords::Next(CsvRecord& record) {
  while (true) {
    // Old DOS programs end a file with Ctrl-Z.
    if (text_->ended() && (text_->rest().empty() || text_->rest() == "\x1A")) return false;
    ARROW_ASSIGN_OR_RAISE(const auto end, ScanRecord(record));
    if (end) {
      record.line = text_->line();
      text_->Consume(*end);
      return true;
    }
    ARROW_RETURN_NOT_OK(text_->Extend());
  }
}

size_t CsvRecords::FieldEnd(size_t at) const {
  const std::string_view rest = text_->rest();
  while (at < rest.size() && rest[at] != dialect_.delimiter && rest[at] != '\n' &&
         rest[at] != '\r') {
    ++at;
  }
  return at;
}

Result<std::optional<size_t>> CsvRecords::ScanRecord(CsvRecord& record) const {
  const std::string_view rest = text_->rest();
  for (size_t at = 0, count = 0;; ++at) {
    if (dialect_.spaced && count > 0 && rest.substr(at, 1) == " ") ++at;
    if (count == record.fields.size()) record.fields.emplace_back();
    CsvField& field = record.fields[count++];
    const size_t end = FieldEnd(at);
    size_t first = at;
    while (first < end && rest[first] == ' ') ++first;
    field.quoted = first < end && rest[first] == '"';
    if (field.quoted) {
      ARROW_ASSIGN_OR_RAISE(const auto closed, ScanQuoted(first, field));
      if (!closed) return std::nullopt;
      at = *closed;
    } else {
      field.text.assign(rest.substr(at, end - at));
      at = end;
    }
    if (at < rest.size() && rest[at] == dialect_.delimiter) continue;
    record.fields.resize(count);
    record.terminated = at < rest.size();
    return PastLineBreak(*text_, at);
  }
}

Result<std::optional<size_t>> CsvRecords::ScanQuoted(size_t quote, CsvField& field) const {
  const std::string_view rest = text_->rest();
  field.text.clear();
  for (size_t at = quote + 1;;) {
    const size_t close = rest.find('"', at);
    if (close == kNone && !text_->ended()) return std::nullopt;
    if (close == kNone) {
      return Fail(ErrorKind::kData, "line {}: the quote that opens {} is never closed",
                  text_->line(), Excerpt(rest.substr(quote)));
    }
    field.text.append(rest.substr(at, close - at));
    at = close + 1;
    if (rest.substr(at, 1) == "\"") {
      field.text += rest[at++];
      continue;
    }
    const size_t end = FieldEnd(at);
    if (Strip(rest.substr(at, end - at)).empty()) return end;
    return Fail(ErrorKind::kData,
                "line {}: text follows the closing quote in {}; double the quotes inside a value, "
                "or check --delimiter",
                text_->line(), Excerpt(rest.substr(quote, end - quote)));
  }
}

}  // namespace lakefeed::files
