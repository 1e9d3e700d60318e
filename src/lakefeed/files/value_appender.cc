#include "lakefeed/files/value_appender.h"

#include <array>
#include <set>
#include <utility>

#include "lakefeed/core/value_text.h"
#include "lakefeed/files/number_text.h"
#include "lakefeed/files/time_text.h"

namespace lakefeed::files {
namespace {

using arrow::Type;
using Kind = JsonValue::Kind;

Status Misfit(const arrow::DataType& type, std::string_view text) {
  return Fail(ErrorKind::kData, "'{}' does not fit the type {}", Excerpt(text), type.ToString());
}

template <typename Builder, typename Value>
Status Put(arrow::ArrayBuilder& out, const std::optional<Value>& value, std::string_view text) {
  return value ? static_cast<Builder&>(out).Append(*value) : Misfit(*out.type(), text);
}

std::optional<bool> ReadBool(std::string_view text) {
  const std::string lower = Lower(text);
  if (Contains(std::array{"true", "t", "yes", "y", "1"}, lower)) return true;
  if (Contains(std::array{"false", "f", "no", "n", "0"}, lower)) return false;
  return std::nullopt;
}

template <typename Integer>
std::optional<Integer> ReadInteger(const NumberText& number) {
  if (number.integer) return ParseNumber<Integer>(number.plain);
  static const arrow::Decimal128Type kWhole(kMaxDecimalDigits, 0);
  const auto whole = ParseDecimal(number.plain, kWhole);
  return whole ? ParseNumber<Integer>(whole->ToIntegerString()) : std::nullopt;
}

std::optional<std::string> ReadBytes(std::string_view text) {
  if (!text.starts_with("\\x")) return std::string(text);
  if (text.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (size_t at = 2; at < text.size(); at += 2) {
    uint8_t byte = 0;
    const char* digits = &text[at];
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace

bool IsNumeric(const arrow::DataType& type) {
  return arrow::is_numeric(type.id()) || arrow::is_decimal(type.id());
}

TypePtr DeclaredType(const InputOptions& options, const std::string& name) {
  if (const auto exact = options.types.find(name); exact != options.types.end())
    return exact->second;
  for (const auto& [given, type] : options.types) {
    if (FoldCase(given) == FoldCase(name)) return type;
  }
  if (!options.table_schema) return nullptr;
  const auto index = FindName(options.table_schema->field_names(), name);
  return index ? options.table_schema->field(*index)->type() : nullptr;
}

Status CheckColumnNames(const Names& names, const InputOptions& options) {
  std::set<std::string> seen;
  for (const std::string& name : names) {
    if (seen.insert(FoldCase(name)).second) continue;
    return Fail(ErrorKind::kData, "two columns are named '{}', letter case aside; rename one",
                Excerpt(name));
  }
  for (const auto& [name, type] : options.types) {
    if (seen.contains(FoldCase(name))) continue;
    return Fail(ErrorKind::kUsage, "--type names '{}', but the columns are {}", name, Join(names));
  }
  return Status::OK();
}

Result<ValueAppender> ValueAppender::Make(Column column, Context& context) {
  ValueAppender appender;
  ARROW_ASSIGN_OR_RAISE(appender.builder_, arrow::MakeBuilder(column.type));
  appender.column_ = std::move(column);
  appender.context_ = &context;
  return appender;
}

Status ValueAppender::Append(std::string_view text) {
  const Status status = PutText(*builder_, *column_.type, text);
  return status.ok() ? status : About(fmt::format("column '{}'", column_.name), status);
}

Status ValueAppender::Append(const JsonValue& value) {
  const Status status = PutJson(*builder_, *column_.type, value);
  return status.ok() ? status : About(fmt::format("column '{}'", column_.name), status);
}

void ValueAppender::NoticeOnce(std::string_view text, std::string_view remark) {
  if (Contains(remarks_, remark)) return;
  remarks_.push_back(remark);
  context_->Notice(
      fmt::format("in column '{}', values such as '{}' {}", column_.name, Excerpt(text), remark));
}

Status ValueAppender::PutText(arrow::ArrayBuilder& out, const arrow::DataType& type,
                              std::string_view text) {
  if (type.id() == Type::STRING) return static_cast<arrow::StringBuilder&>(out).Append(text);
  if (type.id() == Type::BINARY) return Put<arrow::BinaryBuilder>(out, ReadBytes(text), text);
  text = Strip(text, kPadding);
  if (text.empty()) return out.AppendNull();
  if (type.id() == Type::BOOL) return Put<arrow::BooleanBuilder>(out, ReadBool(text), text);
  if (type.id() == Type::DATE32 || type.id() == Type::TIMESTAMP) return PutTime(out, type, text);
  if (!arrow::is_nested(type.id())) return PutNumber(out, type, text);
  JsonValue value;
  return ParseJsonValue(text, value).ok() ? PutJson(out, type, value) : Misfit(type, text);
}

Status ValueAppender::PutNumber(arrow::ArrayBuilder& out, const arrow::DataType& type,
                                std::string_view text) {
  const auto number = ReadNumber(text, column_.decimal_mark);
  if (!number) return Misfit(type, text);
  switch (type.id()) {
    case Type::INT8:
      return Put<arrow::Int8Builder>(out, ReadInteger<int8_t>(*number), text);
    case Type::INT16:
      return Put<arrow::Int16Builder>(out, ReadInteger<int16_t>(*number), text);
    case Type::INT32:
      return Put<arrow::Int32Builder>(out, ReadInteger<int32_t>(*number), text);
    case Type::INT64:
      return Put<arrow::Int64Builder>(out, ReadInteger<int64_t>(*number), text);
    case Type::FLOAT:
      if (!FitsFloat(*number)) NoticeOnce(text, "are rounded to the nearest float");
      return Put<arrow::FloatBuilder>(out, ParseNumber<float>(number->plain), text);
    case Type::DOUBLE:
      if (!FitsDouble(*number)) NoticeOnce(text, "are rounded to the nearest double");
      return Put<arrow::DoubleBuilder>(out, ParseNumber<double>(number->plain), text);
    case Type::DECIMAL128:
      return Put<arrow::Decimal128Builder>(
          out, ParseDecimal(number->plain, As<arrow::Decimal128Type>(type)), text);
    default:
      return Misfit(type, text);
  }
}

Status ValueAppender::PutTime(arrow::ArrayBuilder& out, const arrow::DataType& type,
                              std::string_view text) {
  const auto time = column_.date_format ? ReadFormattedTime(text, *column_.date_format)
                                        : ReadTime(text, column_.day_first);
  const bool instant = type.id() == Type::TIMESTAMP && !IsWallClock(type);
  if (!time || (time->has_zone && !instant)) return Misfit(type, text);
  if (type.id() == Type::DATE32) {
    if (time->micros % kMicrosPerDay != 0) return Misfit(type, text);
    return static_cast<arrow::Date32Builder&>(out).Append(
        static_cast<int32_t>(time->micros / kMicrosPerDay));
  }
  if (As<arrow::TimestampType>(type).unit() != arrow::TimeUnit::MICRO) return Misfit(type, text);
  if (instant && !time->has_zone) NoticeOnce(text, "have no time zone and are taken as UTC");
  return static_cast<arrow::TimestampBuilder&>(out).Append(time->micros);
}

Status ValueAppender::PutJson(arrow::ArrayBuilder& out, const arrow::DataType& type,
                              const JsonValue& value) {
  if (value.kind == Kind::kNull) return out.AppendNull();
  if (value.kind == Kind::kObject && type.id() == Type::STRUCT) return PutStruct(out, type, value);
  if (value.kind == Kind::kObject && type.id() == Type::MAP) {
    auto& map = static_cast<arrow::MapBuilder&>(out);
    const auto& map_type = As<arrow::MapType>(type);
    ARROW_RETURN_NOT_OK(map.Append());
    for (const JsonValue& entry : value.children) {
      const int64_t nulls = map.key_builder()->null_count();
      ARROW_RETURN_NOT_OK(PutText(*map.key_builder(), *map_type.key_type(), entry.key));
      if (map.key_builder()->null_count() > nulls) return Misfit(type, value.Dump());
      ARROW_RETURN_NOT_OK(PutJson(*map.item_builder(), *map_type.item_type(), entry));
    }
    return Status::OK();
  }
  if (value.kind == Kind::kArray && type.id() == Type::LIST) {
    auto& list = static_cast<arrow::ListBuilder&>(out);
    ARROW_RETURN_NOT_OK(list.Append());
    for (const JsonValue& element : value.children) {
      ARROW_RETURN_NOT_OK(PutJson(*list.value_builder(), *type.field(0)->type(), element));
    }
    return Status::OK();
  }
  if (arrow::is_nested(type.id())) return Misfit(type, value.Dump());
  if (value.kind == Kind::kArray || value.kind == Kind::kObject) {
    return PutText(out, type, value.Dump());
  }
  // JSON has no way to say which of 01/02/2024's numbers is the day.
  if (arrow::is_temporal(type.id()) && !column_.date_format && !value.text.empty() &&
      !ParseIsoTime(value.text)) {
    return Fail(ErrorKind::kData,
                "'{}' is not an ISO 8601 date; give its pattern with --date-format",
                Excerpt(value.text));
  }
  // Nor whether the comma of "1,234" comes before decimals.
  if (IsNumeric(type) && Contains(value.text, ',')) return Misfit(type, value.text);
  return PutText(out, type, value.text);
}

Status ValueAppender::PutStruct(arrow::ArrayBuilder& out, const arrow::DataType& type,
                                const JsonValue& value) {
  auto& record = static_cast<arrow::StructBuilder&>(out);
  std::vector<const JsonValue*> members(type.num_fields());
  for (const JsonValue& member : value.children) {
    int index = As<arrow::StructType>(type).GetFieldIndex(member.key);
    for (int i = 0; index < 0 && i < type.num_fields(); ++i) {
      if (FoldCase(type.field(i)->name()) == FoldCase(member.key)) index = i;
    }
    if (index < 0 || members[index] != nullptr) {
      return Fail(ErrorKind::kData, "the key '{}' has no place in the type {}", Excerpt(member.key),
                  type.ToString());
    }
    members[index] = &member;
  }
  ARROW_RETURN_NOT_OK(record.Append());
  for (int i = 0; i < type.num_fields(); ++i) {
    arrow::ArrayBuilder& field = *record.field_builder(i);
    ARROW_RETURN_NOT_OK(members[i] == nullptr
                            ? field.AppendNull()
                            : PutJson(field, *type.field(i)->type(), *members[i]));
  }
  return Status::OK();
}

Result<ReaderPtr> ReadRows(std::vector<ValueAppender> columns, const InputOptions& options,
                           AppendRow append_row) {
  constexpr int64_t kBytesPerValue = 8;
  arrow::FieldVector fields;
  for (const ValueAppender& values : columns)
    fields.push_back(arrow::field(values.column().name, values.column().type));
  const SchemaPtr schema = arrow::schema(std::move(fields));
  ARROW_RETURN_NOT_OK(CheckColumnNames(schema->field_names(), options));
  const auto shared = std::make_shared<std::vector<ValueAppender>>(std::move(columns));
  return MakeReader(schema,
                    [schema, shared, append_row = std::move(append_row),
                     batch_bytes = options.budget.batch_bytes()]() -> Result<BatchPtr> {
                      int64_t rows = 0;
                      for (int64_t bytes = 0; rows < kMaxBatchRows && bytes < batch_bytes; ++rows) {
                        ARROW_ASSIGN_OR_RAISE(const std::optional<int64_t> size,
                                              append_row(*shared));
                        if (!size) break;
                        bytes += *size + (kBytesPerValue * std::ssize(*shared));
                      }
                      if (rows == 0) return nullptr;
                      arrow::ArrayVector arrays;
                      for (ValueAppender& values : *shared) {
                        ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), values.Finish());
                      }
                      return arrow::RecordBatch::Make(schema, rows, std::move(arrays));
                    });
}

}  // namespace lakefeed::files
