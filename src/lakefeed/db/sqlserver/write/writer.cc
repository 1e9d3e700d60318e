#include "lakefeed/db/sqlserver/write/writer.h"

#include <arrow/util/base64.h>

#include "lakefeed/core/value_text.h"
#include "lakefeed/db/sink/fit.h"
#include "lakefeed/db/sqlserver/write/columns.h"

namespace lakefeed::db::sqlserver {
namespace {

using arrow::Type;
using sink::Family;
using sink::StoredColumn;

constexpr size_t kParameterBytes = 1 * kMiB;
constexpr int kMaxShortText = 4000;

void AppendString(std::string_view text, std::string& json) {
  json += '"';
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < ' ') {
      json += fmt::format("\\u{:04x}", static_cast<int>(c));
      continue;
    }
    if (c == '"' || c == '\\') json += '\\';
    json += c;
  }
  json += '"';
}

void AppendValue(const arrow::Array& values, int64_t row, std::string& json) {
  if (values.IsNull(row)) {
    json += "null";
    return;
  }
  switch (values.type_id()) {
    case Type::BOOL:
      json += As<arrow::BooleanArray>(values).Value(row) ? '1' : '0';
      break;
    case Type::FLOAT:
      AppendString(FloatText(static_cast<double>(As<arrow::FloatArray>(values).Value(row))), json);
      break;
    case Type::TIMESTAMP:
      AppendString(FormatTimestamp(As<arrow::TimestampArray>(values).Value(row)), json);
      break;
    case Type::BINARY:
      AppendString(arrow::util::base64_encode(As<arrow::BinaryArray>(values).GetView(row)), json);
      break;
    case Type::STRING:
      AppendString(As<arrow::StringArray>(values).GetView(row), json);
      break;
    default:
      AppendString(ValueText(values, row), json);
  }
}

/// OPENJSON cuts without a word, so this is never narrower than what Fit lets through.
std::string ReadAs(const StoredColumn& column) {
  const sink::Capacity& holds = column.holds;
  switch (holds.family) {
    case Family::kBoolean:
    case Family::kInteger:
      return "bigint";
    case Family::kFloat:
      return "float";
    case Family::kDecimal:
      return fmt::format("decimal({},{})", holds.precision.value_or(kMaxDecimalDigits),
                         holds.scale.value_or(0));
    case Family::kDate:
      return "date";
    case Family::kTimestamp:
      return IsWallClock(*holds.type) ? "datetime2(7)" : "datetimeoffset(7)";
    case Family::kBinary:
      return "varbinary(max)";
    default:
      return holds.max_length <= kMaxShortText ? "nvarchar(4000)" : "nvarchar(max)";
  }
}

class JsonWriter : public sink::RowWriter {
 public:
  JsonWriter(sink::Destination& destination, const std::string& table, sink::Columns columns)
      : destination_(destination), columns_(std::move(columns)) {
    Names fields;
    for (const StoredColumn& column : columns_)
      fields.push_back(fmt::format("c{0} {1} '$[{0}]'", fields.size(), ReadAs(column)));
    Names values;
    for (const StoredColumn& column : columns_) {
      const bool is_parsed = column.holds.family == Family::kParsed;
      values.push_back(is_parsed ? fmt::format("CAST(c{} AS {})", values.size(), column.sql_type)
                                 : fmt::format("c{}", values.size()));
    }
    sql_ = fmt::format("INSERT INTO {} ({}) SELECT {} FROM {} WITH ({}) AS j", table,
                       destination_.List(columns_), Join(values), kRows, Join(fields));
  }

  Status Write(const arrow::ArrayVector& values) override {
    for (size_t i = 0; i < values.size(); ++i) {
      if (IsNarrowText(columns_[i].sql_type))
        ARROW_RETURN_NOT_OK(CheckCodePage(columns_[i], As<arrow::StringArray>(*values[i])));
    }
    for (int64_t row = 0; row < values[0]->length(); ++row) {
      json_ += json_.empty() ? "[[" : ",[";
      for (size_t i = 0; i < values.size(); ++i) {
        AppendValue(*values[i], row, json_);
        json_ += i + 1 < values.size() ? ',' : ']';
      }
      if (json_.size() >= kParameterBytes) ARROW_RETURN_NOT_OK(Finish());
    }
    return Status::OK();
  }

  Status Finish() override {
    if (json_.empty()) return Status::OK();
    return destination_.Query(sql_, {std::exchange(json_, {}) + "]"}).status();
  }

 private:
  // A long parameter may arrive as ntext.
  static constexpr const char* kRows = "OPENJSON(CAST(? AS nvarchar(max)))";

  /// The server would put '?' or a similar letter for one that the column's code page lacks.
  Status CheckCodePage(const StoredColumn& column, const arrow::StringArray& texts) {
    std::string json;
    for (int64_t row = 0; row < texts.length(); ++row) {
      const std::string_view text = texts.GetView(row);
      if (texts.IsNull(row) ||
          sink::LengthIn(sink::LengthUnit::kCharacters, text) == std::ssize(text))
        continue;
      json += fmt::format("{}[{},", json.empty() ? '[' : ',', row);
      AppendString(text, json);
      json += ']';
    }
    if (json.empty()) return Status::OK();
    const size_t own = Lower(column.sql_type).find(" collate ");
    const std::string collation =
        own == std::string::npos ? column.collation : column.sql_type.substr(own);
    ARROW_ASSIGN_OR_RAISE(
        const sink::Rows lost,
        destination_.Query(
            fmt::format(
                "SELECT TOP 1 n FROM {} WITH (n bigint '$[0]', v nvarchar(max) '$[1]') AS j "
                "WHERE CAST(CAST(CAST(v{} AS varchar(max)) AS nvarchar(max)) AS "
                "varbinary(max)) <> CAST(v AS varbinary(max))",
                kRows, collation),
            {json + "]"}));
    if (lost.empty()) return Status::OK();
    return sink::Refusal(column, texts, ParseNumber<int64_t>(lost[0][0]).value_or(0));
  }

  sink::Destination& destination_;
  sink::Columns columns_;
  std::string sql_;
  std::string json_;
};

}  // namespace

std::unique_ptr<sink::RowWriter> MakeWriter(sink::Destination& destination,
                                            const std::string& table, sink::Columns columns) {
  return std::make_unique<JsonWriter>(destination, table, std::move(columns));
}

}  // namespace lakefeed::db::sqlserver
