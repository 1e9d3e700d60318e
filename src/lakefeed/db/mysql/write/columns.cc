#include "lakefeed/db/mysql/write/columns.h"

#include <map>

#include "lakefeed/db/sink/type_name.h"

namespace lakefeed::db::mysql {
namespace {

using arrow::Type;
using sink::Capacity;
using sink::Family;
using sink::LengthUnit;
using sink::TypeName;

constexpr int kBytesPerCharacter = 4;

const std::map<std::string, int> kIntegerBits = {
    {"tinyint", 8},    {"bool", 8}, {"boolean", 8},  {"smallint", 16},
    {"mediumint", 24}, {"int", 32}, {"integer", 32}, {"bigint", 64}};

std::string TypeFor(const arrow::DataType& type) {
  switch (type.id()) {
    case Type::BOOL:
      return "tinyint(1)";
    case Type::INT8:
      return "tinyint";
    case Type::INT16:
      return "smallint";
    case Type::INT32:
      return "int";
    case Type::INT64:
      return "bigint";
    case Type::FLOAT:
      return "float";
    case Type::DOUBLE:
      return "double";
    case Type::DECIMAL128: {
      constexpr int kMaxScale = 30;
      const auto& decimal = As<arrow::Decimal128Type>(type);
      if (decimal.scale() > kMaxScale) return "";
      return fmt::format("decimal({},{})", decimal.precision(), decimal.scale());
    }
    case Type::DATE32:
      return "date";
    case Type::TIMESTAMP:
      return "datetime(6)";
    default:
      return "";
  }
}

/// Empty for text and bytes, whose declared size the source does not give.
std::string OwnType(const SinkColumn& column) {
  const std::string base = sink::ParseTypeName(column.source_type).base();
  if (base == "time" || base == "datetime" || base == "timestamp") return base + "(6)";
  if (base == "year") return base;
  const bool is_whole = kIntegerBits.contains(base) || base == "decimal" || base == "bit" ||
                        base == "date" || base == "json" || base == "geometry";
  return is_whole ? column.source_type : "";
}

Capacity IntegerCapacity(int bits, bool is_unsigned) {
  if (bits == 64 && is_unsigned)
    return {.family = Family::kDecimal, .min = 0, .precision = 20, .scale = 0};
  const auto max = static_cast<int64_t>((uint64_t{1} << (is_unsigned ? bits : bits - 1)) - 1);
  return sink::Integers(is_unsigned ? 0 : -max - 1, max);
}

Capacity TimeCapacity(const TypeName& type) {
  Capacity holds = sink::Timestamps(WallClockType(), type.Size(0, 0));
  // Its end is for the server to say.
  if (type.base() == "timestamp") holds.min = kMicrosPerSecond;
  return holds;
}

Capacity BytesCapacity(const TypeName& type) {
  const std::string base = type.base();
  const bool is_binary = base.ends_with("binary") || base.ends_with("blob");
  const Family family = is_binary ? Family::kBinary : Family::kText;
  if (base.ends_with("blob") || base.ends_with("text")) return {.family = family};
  const bool varies = base.find("var") != std::string::npos || Contains(type.words, "varying");
  return sink::Sized(family, type.Size(0, 1),
                     is_binary ? LengthUnit::kBytes : LengthUnit::kCharacters, !varies);
}

bool IsSpatial(const std::string& base) {
  return base.starts_with("geom") || base.ends_with("point") || base.ends_with("linestring") ||
         base.ends_with("polygon");
}

}  // namespace

sink::StoredColumn NewColumnFor(const SinkColumn& column, const SinkPlan& plan, bool is_mariadb) {
  std::string type = plan.source_engine == Engine::kMysql ? OwnType(column) : "";
  if (type.empty()) type = TypeFor(*column.type);
  if (!type.empty()) return {.sql_type = type};
  const bool is_key = Contains(plan.key, column.name);
  const int key_bytes = sink::KeyShare(plan, kMaxKeyBytes);
  if (column.type->id() == Type::BINARY)
    return {.sql_type = is_key ? fmt::format("varbinary({})", key_bytes) : "longblob"};
  const sink::Meaning meaning = sink::MeaningOf(column, plan);
  if (meaning == sink::Meaning::kTimeOfDay) return {.sql_type = "time(6)"};
  if (meaning == sink::Meaning::kUuid)
    return {.sql_type = "char(36)", .collation = " CHARACTER SET ascii"};
  if (!is_key) return {.sql_type = "longtext", .collation = " CHARACTER SET utf8mb4"};
  const int length = std::min(sink::DeclaredLength(column, plan).value_or(key_bytes),
                              key_bytes / kBytesPerCharacter);
  // The collations that mind letter case, accents and blanks at the end.
  return {.sql_type = fmt::format("varchar({})", length),
          .collation = is_mariadb ? " COLLATE utf8mb4_nopad_bin" : " COLLATE utf8mb4_0900_bin"};
}

// What this misses, the server reports as an error or a warning.
Capacity CapacityOf(const std::string& sql_type) {
  const TypeName type = sink::ParseTypeName(sql_type);
  const std::string base = type.base();
  if (const auto bits = kIntegerBits.find(base); bits != kIntegerBits.end())
    return IntegerCapacity(bits->second, Contains(type.words, "unsigned"));
  if (base == "bit") return IntegerCapacity(std::clamp(type.Size(0, 1), 1, 64), true);
  if (base == "year") return sink::Integers(0, 2155);
  const bool is_float = base == "float" || base == "double" || base == "real";
  if (base.starts_with("dec") || base == "numeric" || base == "fixed" ||
      (is_float && type.sizes.size() == 2)) {
    return sink::Decimals(type.Size(0, 10), type.Size(1, 0));
  }
  if (is_float) {
    const bool is_single = base == "float" && type.Size(0, 0) <= 24;
    return sink::Typed(Family::kFloat, is_single ? arrow::float32() : arrow::float64());
  }
  if (base == "date") return sink::Typed(Family::kDate, arrow::date32());
  if (base == "datetime" || base == "timestamp") return TimeCapacity(type);
  if (base == "time") return {.scale = type.Size(0, 0)};
  if (base == "enum") return {.family = Family::kText, .members = type.members};
  if (IsSpatial(base)) return {.family = Family::kBinary};
  for (const char* ending : {"char", "character", "text", "binary", "blob"}) {
    if (base.ends_with(ending)) return BytesCapacity(type);
  }
  return {};
}

}  // namespace lakefeed::db::mysql
