#include "lakefeed/files/xlsx/sheet.h"

#include <cmath>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/files/xlsx/cells.h"

namespace lakefeed::files::xlsx {
namespace {

using Kind = Cell::Kind;

constexpr size_t kMaxRowBytes = 64 * kMiB;
constexpr int64_t kDaysFrom1900To1904 = 1462;
// The fifteen digits that some programs store of a day's number are this far from the time.
constexpr double kNoiseMillis = 0.005;

/// Of a reference such as "AB12".
std::optional<size_t> ColumnOf(std::string_view reference) {
  const std::string letters = Lower(reference.substr(0, reference.find_first_of("0123456789")));
  if (letters.empty() || letters.size() > 3) return std::nullopt;
  size_t number = 0;
  for (const char letter : letters) {
    if (letter < 'a' || letter > 'z') return std::nullopt;
    number = (number * 26) + (letter - 'a' + 1);
  }
  return number - 1;
}

std::string ClockText(int64_t millis) {
  const int64_t size = std::abs(millis);
  std::string text =
      fmt::format("{}{:02}:{:02}:{:02}.{:03}", millis < 0 ? "-" : "", size / 3'600'000,
                  size / 60'000 % 60, size / 1000 % 60, size % 1000);
  text.resize(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

void SetTime(int64_t micros, bool shows_clock, Cell& cell) {
  const bool date = !shows_clock && micros % kMicrosPerDay == 0;
  cell.kind = date ? Kind::kDate : Kind::kTimestamp;
  cell.text = date ? FormatDate(micros / kMicrosPerDay) : FormatTimestamp(micros);
}

Status Damaged(std::string_view value) {
  return Fail(ErrorKind::kData, "its value '{}' is damaged; save the workbook again",
              Excerpt(value));
}

}  // namespace

std::string CellName(int64_t row, size_t column) {
  return fmt::format("cell {}{}", ColumnLetters(column), row);
}

Result<std::unique_ptr<Sheet>> Sheet::Open(std::shared_ptr<Workbook> book, Context& context) {
  auto sheet = std::make_unique<Sheet>();
  sheet->context_ = &context;
  const XmlHandlers handlers{
      [self = sheet.get()](const Element& element) { return self->Start(element); },
      [self = sheet.get()](const Element& element, std::string_view text) {
        return self->End(element, text);
      }};
  ARROW_ASSIGN_OR_RAISE(sheet->part_, XmlPart::Open(book->file, book->sheet_part, handlers));
  sheet->book_ = std::move(book);
  return sheet;
}

Status Sheet::Start(const Element& element) {
  if (element.name == "c" && element.parent == "row") return StartCell(element);
  if (element.name == "mergeCell" && !std::exchange(has_merged_, true)) {
    context_->Notice(fmt::format("of merged cells such as {}, only the first has the value",
                                 Excerpt(element["ref"])));
  }
  if (element.name != "row" || element.parent != "sheetData") return Status::OK();
  const int64_t last = open_row_.number;
  const int64_t number =
      element["r"].empty() ? last + 1 : ParseNumber<int64_t>(element["r"]).value_or(0);
  if (number <= last || number > kMaxRows) {
    return Fail(ErrorKind::kData, "the row after row {} is out of place; save the workbook again",
                last);
  }
  open_row_ = {number};
  open_bytes_ = 0;
  return Status::OK();
}

Status Sheet::StartCell(const Element& element) {
  const size_t next = open_row_.cells.empty() ? 0 : open_row_.cells.back().column + 1;
  const std::string_view reference = element["r"];
  const size_t column = reference.empty() ? next : ColumnOf(reference).value_or(kMaxColumns);
  if (column < next || column >= kMaxColumns) {
    return Fail(ErrorKind::kData, "a cell of row {} is out of place; save the workbook again",
                open_row_.number);
  }
  open_row_.cells.push_back({column, ParseNumber<size_t>(element["s"]).value_or(0),
                             std::string(Utf8Prefix(element["t"], 15))});
  return Status::OK();
}

Status Sheet::End(const Element& element, std::string_view text) {
  if (element.name == "row" && element.parent == "sheetData") {
    ready_.push_back({open_row_.number, std::exchange(open_row_.cells, {})});
  }
  if (open_row_.cells.empty()) return Status::OK();
  StoredCell& cell = open_row_.cells.back();
  if (element.name == "f") {
    cell.has_formula = true;
  } else if (element.name == "v" && cell.type != "inlineStr") {
    AppendUnescaped(cell.type == "str" ? text : Strip(text), cell.value);
    cell.has_value = cell.type == "str" || !cell.value.empty();
  } else if (element.name == "t") {
    ARROW_RETURN_NOT_OK(CollectText(element, text, cell.value));
    cell.type = "inlineStr";
    cell.has_value = true;
  }
  open_bytes_ += text.size();
  return CheckRowSize(open_bytes_);
}

Status Sheet::CheckRowSize(size_t bytes) const {
  if (bytes <= kMaxRowBytes) return Status::OK();
  return Fail(ErrorKind::kData, "a row up to row {} has over 64 MB", open_row_.number);
}

Result<bool> Sheet::Next(Row& row) {
  while (ready_.empty()) {
    ARROW_ASSIGN_OR_RAISE(const bool more, part_->Advance());
    if (!more) return false;
  }
  row.number = ready_.front().number;
  row.cells.clear();
  size_t bytes = 0;
  for (StoredCell& stored : ready_.front().cells) {
    if (!stored.has_value && !stored.has_formula) continue;
    Cell& cell = row.cells.emplace_back(Cell{stored.column});
    const Status status = Resolve(stored, cell);
    if (!status.ok()) return About(CellName(row.number, cell.column), status);
    bytes += cell.text.size();
    ARROW_RETURN_NOT_OK(CheckRowSize(bytes));
  }
  ready_.pop_front();
  return true;
}

Status Sheet::Resolve(StoredCell& stored, Cell& cell) {
  if (!stored.has_value) {
    return Fail(ErrorKind::kData,
                "its formula was never calculated; open the workbook in a spreadsheet program, "
                "and save it");
  }
  if (stored.type.empty() || stored.type == "n") return ResolveNumber(stored, cell);
  cell.text = std::move(stored.value);
  if (stored.type == "s") {
    const auto index = ParseNumber<size_t>(cell.text);
    if (!index || *index >= book_->strings->size()) return Damaged(cell.text);
    ARROW_ASSIGN_OR_RAISE(cell.text, book_->strings->Get(*index));
  } else if (stored.type == "b") {
    const bool set = cell.text == "1" || Lower(cell.text) == "true";
    if (!set && cell.text != "0" && Lower(cell.text) != "false") return Damaged(cell.text);
    cell = {cell.column, Kind::kBoolean, set ? "true" : "false"};
  } else if (stored.type == "e") {
    cell.kind = Kind::kError;
  } else if (stored.type == "d") {
    // Sheets have no zones, though some programs add a Z.
    if (const auto time = ParseIsoTime(cell.text)) SetTime(time->micros, time->has_time, cell);
  }
  return Status::OK();
}

Status Sheet::ResolveNumber(const StoredCell& stored, Cell& cell) {
  const auto number = ParseNumber<double>(stored.value);
  if (!number) return Damaged(stored.value);
  // Seventeen stored digits of 0.1 are still 0.1, but a long whole number is meant as it stands.
  const auto whole = ParseNumber<int64_t>(stored.value);
  const bool round = std::abs(*number) < 1e15 && std::trunc(*number) == *number;
  cell.kind = Kind::kNumber;
  cell.text = whole || round ? std::to_string(whole ? *whole : static_cast<int64_t>(*number))
                             : FloatText(*number);
  const Shown shown =
      stored.style < book_->styles.size() ? book_->styles[stored.style] : Shown::kNumber;
  const bool time = shown != Shown::kNumber && std::abs(*number) <= kMaxDays + kUnixEpochDay + 1;
  return time ? ResolveTime(*number, shown, cell) : Status::OK();
}

Status Sheet::ResolveTime(double days, Shown shown, Cell& cell) {
  const double exact = days * kMillisPerDay;
  int64_t millis = std::llround(exact);
  const double noise = std::max(kNoiseMillis, std::abs(exact) * 5e-15);
  if (std::abs(exact - static_cast<double>(millis)) > noise && !std::exchange(has_rounded_, true)) {
    context_->Notice("times are rounded to milliseconds, as spreadsheet programs show them");
  }
  const bool from_1900 = !book_->counts_from_1904;
  const bool dayless = FloorDivide(millis, kMillisPerDay) == 0;
  if (shown == Shown::kElapsed || (dayless && (from_1900 || shown == Shown::kClock))) {
    cell = {cell.column, Kind::kText, ClockText(millis)};
    return Status::OK();
  }
  if (from_1900 && millis > 0 && millis < kFirstSureDay * kMillisPerDay) {
    if (millis / kMillisPerDay == kFirstSureDay - 1) {
      return Fail(ErrorKind::kData, "it is 29 February 1900, which only spreadsheets have");
    }
    millis += kMillisPerDay;
  }
  const int64_t epoch = kUnixEpochDay - (from_1900 ? 0 : kDaysFrom1900To1904);
  const int64_t micros = (millis - (epoch * kMillisPerDay)) * 1000;
  if (micros >= kMinMicros && micros <= kMaxMicros) SetTime(micros, shown != Shown::kDate, cell);
  return Status::OK();
}

}  // namespace lakefeed::files::xlsx
