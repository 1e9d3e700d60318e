#include "lakefeed/files/xlsx/column_style.h"

#include <array>
#include <cmath>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/files/xlsx/cells.h"

namespace lakefeed::files::xlsx {
namespace {

using arrow::Type;

// The styles, by their positions. The one for whole numbers is followed by those with decimals.
constexpr std::array<std::string_view, 12> kFormats = {"General",
                                                       "@",
                                                       "@",
                                                       R"(yyyy\-mm\-dd)",
                                                       R"(yyyy\-mm\-dd\ hh:mm:ss)",
                                                       R"(yyyy\-mm\-dd\ hh:mm:ss.000)",
                                                       "0",
                                                       "0.0",
                                                       "0.00",
                                                       "0.000",
                                                       "0.0000",
                                                       "0.00000"};
constexpr int kGeneral = 0;
constexpr int kHeading = 1;
constexpr int kTextStyle = 2;
constexpr int kDateStyle = 3;
constexpr int kSeconds = 4;
constexpr int kMillis = 5;
constexpr int kWhole = 6;

// Spreadsheet programs keep no more, though a double may.
constexpr size_t kMaxDigits = 15;

size_t SignificantDigits(std::string_view number) {
  return Strip(ReplaceAll(number, ".", ""), "-0").size();
}

int64_t Utf16Units(std::string_view text) {
  int64_t units = 0;
  for (const char c : text) {
    const auto byte = static_cast<uint8_t>(c);
    units += ((byte & 0xC0) != 0x80 ? 1 : 0) + (byte >= 0xF0 ? 1 : 0);
  }
  return units;
}

int64_t MicrosAt(const arrow::Array& values, int64_t row) {
  if (values.type_id() == Type::TIMESTAMP) return As<arrow::TimestampArray>(values).Value(row);
  const int64_t days = As<arrow::Date32Array>(values).Value(row);
  return std::clamp(days, kMinDays, kMaxDays + 1) * kMicrosPerDay;
}

bool IsOrdinary(const arrow::Array& floats, int64_t row) {
  const double value = floats.type_id() == Type::FLOAT ? As<arrow::FloatArray>(floats).Value(row)
                                                       : As<arrow::DoubleArray>(floats).Value(row);
  return std::isnormal(value) || value == 0;
}

// A text cell is never taken for a formula or a number, and its format keeps it so when edited.
void AppendText(std::string_view reference, int style, std::string_view text, std::string& out) {
  fmt::format_to(std::back_inserter(out), R"(<c r="{}" s="{}" t="inlineStr"><is><t{}>)", reference,
                 style, Strip(text) == text ? "" : R"( xml:space="preserve")");
  AppendEscaped(text, out);
  out += "</t></is></c>";
}

}  // namespace

std::string StylesXml() {
  constexpr size_t kFirstCustomId = 164;
  constexpr size_t kTextId = 49;
  std::string formats;
  std::string styles;
  for (size_t i = 0; i < kFormats.size(); ++i) {
    const size_t built_in = i == kGeneral ? 0 : kTextId;
    const size_t id = i < kDateStyle ? built_in : kFirstCustomId + i;
    if (i >= kDateStyle)
      formats += fmt::format(R"(<numFmt numFmtId="{}" formatCode="{}"/>)", id, kFormats[i]);
    styles += fmt::format(R"(<xf numFmtId="{}" fontId="{}" fillId="0" borderId="0" xfId="0" )"
                          R"(applyNumberFormat="1" applyFont="1"/>)",
                          id, i == kHeading ? 1 : 0);
  }
  return fmt::format(
      R"(<styleSheet xmlns="{0}"><numFmts count="{1}">{2}</numFmts>)"
      R"(<fonts count="2"><font>{3}</font><font><b/>{3}</font></fonts>)"
      R"(<fills count="2"><fill><patternFill patternType="none"/></fill>)"
      R"(<fill><patternFill patternType="gray125"/></fill></fills>)"
      R"(<borders count="1"><border><left/><right/><top/><bottom/><diagonal/></border></borders>)"
      R"(<cellStyleXfs count="1"><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/>)"
      R"(</cellStyleXfs><cellXfs count="{4}">{5}</cellXfs><cellStyles count="1">)"
      R"(<cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>)",
      kNamespace, kFormats.size() - kDateStyle, formats, R"(<sz val="11"/><name val="Calibri"/>)",
      kFormats.size(), styles);
}

void AppendHeading(std::string_view reference, std::string_view name, std::string& out) {
  AppendText(reference, kHeading, name, out);
}

ColumnStyle::ColumnStyle(const arrow::Field& field)
    : name_(field.name()), type_(field.type()), longest_(name_.size()) {
  const Type::type id = type_->id();
  if (id == Type::BOOL) kind_ = Kind::kBoolean;
  if (arrow::is_integer(id) || id == Type::DECIMAL128) kind_ = Kind::kExact;
  if (id == Type::FLOAT || id == Type::DOUBLE) kind_ = Kind::kFloat;
  if (id == Type::DATE32) kind_ = Kind::kDate;
  if (id == Type::TIMESTAMP && As<arrow::TimestampType>(*type_).unit() == arrow::TimeUnit::MICRO) {
    kind_ = Kind::kTimestamp;
  }
}

Status ColumnStyle::Survey(const arrow::Array& values, int64_t first_row) {
  for (int64_t row = 0; row < values.length(); ++row) {
    if (values.IsNull(row)) continue;
    const std::string text = ValueText(values, row);
    longest_ = std::max(longest_, text.size());
    if (kind_ == Kind::kText && (!IsUtf8(text) || Utf16Units(text) > kMaxCellUnits)) {
      return Fail(ErrorKind::kData,
                  "column '{}' has {} in row {}, which a cell cannot hold; leave the column out, "
                  "or write CSV or Parquet",
                  name_, IsUtf8(text) ? "over 32,767 characters" : "text that is not UTF-8",
                  WithCommas(first_row + row));
    }
    if (!altered_.empty()) continue;
    if (kind_ == Kind::kExact && SignificantDigits(text) > kMaxDigits) {
      altered_ = "the digits of " + text;
    } else if (kind_ == Kind::kDate || kind_ == Kind::kTimestamp) {
      SurveyTime(MicrosAt(values, row), text);
    }
  }
  return Status::OK();
}

void ColumnStyle::SurveyTime(int64_t micros, const std::string& text) {
  has_millis_ |= micros % kMicrosPerSecond != 0;
  if (micros < (kFirstSureDay - kUnixEpochDay) * kMicrosPerDay || micros > kMaxMicros) {
    altered_ = "the date " + text;
  } else if (micros % 1000 != 0) {
    altered_ = "the microseconds of " + text;
  }
}

void ColumnStyle::Report(Context& context) const {
  if (!altered_.empty()) {
    context.Notice(fmt::format("column '{}' is written as text, since a sheet cannot hold {}",
                               Printable(name_), altered_));
  } else if (kind_ == Kind::kTimestamp && !IsWallClock(*type_)) {
    context.Notice(fmt::format("column '{}' is written in UTC, since a sheet has no time zones",
                               Printable(name_)));
  }
}

size_t ColumnStyle::width() const {
  constexpr size_t kNarrowest = 10;
  constexpr size_t kWidest = 60;
  return std::clamp(longest_ + (has_millis_ ? 4 : 2), kNarrowest, kWidest);
}

int ColumnStyle::Style() const {
  if (kind_ == Kind::kDate) return kDateStyle;
  if (kind_ == Kind::kTimestamp) return has_millis_ ? kMillis : kSeconds;
  if (kind_ != Kind::kExact) return kGeneral;
  const int scale = type_->id() == Type::DECIMAL128 ? As<arrow::DecimalType>(*type_).scale() : 0;
  return scale >= 0 && kWhole + scale < std::ssize(kFormats) ? kWhole + scale : kGeneral;
}

void ColumnStyle::AppendCell(std::string_view reference, const arrow::Array& values, int64_t row,
                             std::string& out) const {
  const auto end = std::back_inserter(out);
  if (kind_ == Kind::kText || !altered_.empty() ||
      (kind_ == Kind::kFloat && !IsOrdinary(values, row))) {
    AppendText(reference, kTextStyle, ValueText(values, row), out);
  } else if (kind_ == Kind::kBoolean) {
    fmt::format_to(end, R"(<c r="{}" t="b"><v>{:d}</v></c>)", reference, IsTrue(values, row));
  } else {
    std::string number;
    if (kind_ == Kind::kDate || kind_ == Kind::kTimestamp) {
      const int64_t millis = (MicrosAt(values, row) + (kUnixEpochDay * kMicrosPerDay)) / 1000;
      number = fmt::format("{}", static_cast<double>(millis) / kMillisPerDay);
    } else {
      number = ValueText(values, row);
    }
    fmt::format_to(end, R"(<c r="{}" s="{}"><v>{}</v></c>)", reference, Style(), number);
  }
}

}  // namespace lakefeed::files::xlsx
