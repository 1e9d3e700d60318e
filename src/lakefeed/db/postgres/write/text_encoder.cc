#include "lakefeed/core/value_text.h"
#include "lakefeed/db/postgres/write/columns.h"
#include "lakefeed/db/postgres/write/encoder.h"

namespace lakefeed::db::postgres {
namespace {

using arrow::Type;

// Money is a count of the locale's smallest unit, and the C locale reads hundredths.
std::string ScalarText(const sink::StoredColumn& column, const arrow::Array& values, int64_t row) {
  std::string text = ValueText(values, row);
  if (column.type_id != oid::kMoney) return text;
  const auto units =
      ParseDecimal(text, arrow::Decimal128Type(kMaxDecimalDigits, column.holds.scale.value_or(2)));
  return units ? DecimalText(*units, 2) : text;
}

std::string ArrayText(const sink::StoredColumn& column, const arrow::ListArray& lists,
                      int64_t row) {
  const arrow::Array& elements = *lists.values();
  const char delimiter = column.sql_type == "box[]" ? ';' : ',';
  std::string text = "{";
  for (int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
    if (text.size() > 1) text += delimiter;
    if (elements.IsNull(i)) {
      text += "NULL";
      continue;
    }
    text += '"';
    for (const char c : ScalarText(column, elements, i)) {
      if (c == '"' || c == '\\') text += '\\';
      text += c;
    }
    text += '"';
  }
  return text + "}";
}

void AppendEscaped(std::string_view text, std::string& out) {
  size_t begin = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c != '\\' && c != '\t' && c != '\n' && c != '\r') continue;
    out += text.substr(begin, at - begin);
    out += '\\';
    out += "\\tnr"[std::string_view("\\\t\n\r").find(c)];
    begin = at + 1;
  }
  out += text.substr(begin);
}

}  // namespace

int64_t EncodeText(const sink::Columns& columns, const arrow::ArrayVector& values, int64_t row,
                   size_t enough, std::string& out) {
  for (; row < values[0]->length() && out.size() < enough; ++row) {
    for (size_t i = 0; i < values.size(); ++i) {
      const arrow::Array& array = *values[i];
      if (array.IsNull(row)) {
        out += "\\N";
      } else if (array.type_id() == Type::LIST) {
        AppendEscaped(ArrayText(columns[i], As<arrow::ListArray>(array), row), out);
      } else if (array.type_id() == Type::STRING && columns[i].type_id != oid::kMoney) {
        AppendEscaped(As<arrow::StringArray>(array).GetView(row), out);
      } else {
        AppendEscaped(ScalarText(columns[i], array, row), out);
      }
      out += i + 1 < values.size() ? '\t' : '\n';
    }
  }
  return row;
}

}  // namespace lakefeed::db::postgres
