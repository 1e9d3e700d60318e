#include "lakefeed/db/sqlserver/write/columns.h"

#include <map>

#include "lakefeed/db/sink/type_name.h"

namespace lakefeed::db::sqlserver {
namespace {

using arrow::Type;
using sink::Capacity;
using sink::Family;
using sink::LengthUnit;
using sink::TypeName;

constexpr int kMaxKeyBytes = 900;
constexpr int kMaxShortText = 4000;
constexpr int64_t kDayOf1753 = -79'257;
constexpr int64_t kDayOf1900 = -25'567;

std::string TypeFor(const arrow::DataType& type) {
  switch (type.id()) {
    case Type::BOOL:
      return "bit";
    case Type::INT8:
    case Type::INT16:
      return "smallint";
    case Type::INT32:
      return "int";
    case Type::INT64:
      return "bigint";
    case Type::FLOAT:
      return "real";
    case Type::DOUBLE:
      return "float";
    case Type::DECIMAL128:
      return fmt::format("decimal({},{})", As<arrow::Decimal128Type>(type).precision(),
                         As<arrow::Decimal128Type>(type).scale());
    case Type::DATE32:
      return "date";
    case Type::TIMESTAMP:
      return IsWallClock(type) ? "datetime2(6)" : "datetimeoffset(6)";
    default:
      return "";
  }
}

Capacity BytesCapacity(const TypeName& type) {
  const std::string base = type.base();
  const Family family = base.ends_with("binary") ? Family::kBinary : Family::kText;
  if (type.is_max || base.ends_with("text")) return {.family = family};
  const bool varies = base.find("var") != std::string::npos || Contains(type.words, "varying");
  return sink::Sized(family, type.Size(0, 1),
                     family == Family::kBinary ? LengthUnit::kBytes : LengthUnit::kUtf16, !varies);
}

Capacity OldTimes(int64_t first_day, int64_t tick_micros) {
  Capacity holds = sink::Timestamps(WallClockType(), 0);
  holds.min = first_day * kMicrosPerDay;
  holds.tick_micros = tick_micros;
  return holds;
}

}  // namespace

sink::StoredColumn NewColumnFor(const SinkColumn& column, const SinkPlan& plan) {
  const bool is_key = Contains(plan.key, column.name);
  if (plan.source_engine == Engine::kSqlServer) {
    const Family family = CapacityOf(column.source_type).family;
    const std::string base = sink::ParseTypeName(column.source_type).base();
    // A rowversion could not be written, and a variant has lost its base type.
    const bool is_known = family != Family::kParsed || base == "uniqueidentifier" ||
                          base == "time" || base == "xml" || base == "hierarchyid";
    if (is_known && (!is_key || family != Family::kText)) return {.sql_type = column.source_type};
  }
  if (std::string type = TypeFor(*column.type); !type.empty()) return {.sql_type = std::move(type)};
  const int key_bytes = sink::KeyShare(plan, kMaxKeyBytes);
  if (column.type->id() == Type::BINARY) {
    return {.sql_type = is_key ? fmt::format("varbinary({})", key_bytes) : "varbinary(max)",
            .is_loose = true};
  }
  if (sink::MeaningOf(column, plan) == sink::Meaning::kUuid)
    return {.sql_type = "uniqueidentifier"};
  // A character may take two units.
  const int units = sink::DeclaredLength(column, plan).value_or(kMaxShortText) * 2;
  if (!is_key) {
    return {.sql_type =
                units <= kMaxShortText ? fmt::format("nvarchar({})", units) : "nvarchar(max)"};
  }
  // No collation minds blanks at the end.
  return {.sql_type = fmt::format("nvarchar({})", std::min(units, key_bytes / 2)),
          .collation = " COLLATE Latin1_General_100_BIN2",
          .is_loose = true};
}

Capacity CapacityOf(const std::string& sql_type) {
  static const std::map<std::string, Capacity> kPlain = {
      {"bit", sink::Typed(Family::kBoolean, arrow::boolean())},
      {"tinyint", sink::Integers(0, UINT8_MAX)},
      {"smallint", sink::Integers(INT16_MIN, INT16_MAX)},
      {"int", sink::Integers(INT32_MIN, INT32_MAX)},
      {"integer", sink::Integers(INT32_MIN, INT32_MAX)},
      {"bigint", sink::Integers(INT64_MIN, INT64_MAX)},
      {"real", sink::Typed(Family::kFloat, arrow::float32())},
      {"double", sink::Typed(Family::kFloat, arrow::float64())},
      {"money", sink::Decimals(19, 4)},
      {"smallmoney", sink::Decimals(10, 4)},
      {"date", sink::Typed(Family::kDate, arrow::date32())},
      {"datetime", OldTimes(kDayOf1753, sink::kThirdsOfTenMillis)},
      {"smalldatetime", OldTimes(kDayOf1900, 60 * kMicrosPerSecond)},
      {"image", {.family = Family::kBinary}},
      {"geography", {.family = Family::kBinary}},
      {"geometry", {.family = Family::kBinary}},
      {"sql_variant", {.max_length = kMaxShortText, .unit = LengthUnit::kUtf16}},
      {"hierarchyid", {.max_length = kMaxShortText, .unit = LengthUnit::kUtf16}},
      // The server would cut what follows.
      {"uniqueidentifier", {.max_length = 36}}};
  const TypeName type = sink::ParseTypeName(sql_type);
  const std::string base = type.base();
  if (const auto plain = kPlain.find(base); plain != kPlain.end()) return plain->second;
  if (base == "decimal" || base == "dec" || base == "numeric")
    return sink::Decimals(type.Size(0, 18), type.Size(1, 0));
  if (base == "float") return kPlain.at(type.Size(0, 53) <= 24 ? "real" : "double");
  if (base == "datetime2") return sink::Timestamps(WallClockType(), type.Size(0, 7));
  if (base == "datetimeoffset") return sink::Timestamps(InstantType(), type.Size(0, 7));
  if (base == "time") return sink::TimesOfDay(type.Size(0, 7));
  for (const char* ending : {"char", "character", "text", "binary"}) {
    if (base.ends_with(ending)) return BytesCapacity(type);
  }
  return {};
}

bool IsNarrowText(const std::string& sql_type) {
  return CapacityOf(sql_type).family == Family::kText && !Lower(Strip(sql_type)).starts_with('n');
}

}  // namespace lakefeed::db::sqlserver
