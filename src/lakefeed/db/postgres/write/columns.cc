#include "lakefeed/db/postgres/write/columns.h"

#include <array>

#include "lakefeed/db/sink/type_name.h"

namespace lakefeed::db::postgres {
namespace {

using arrow::Type;
using sink::Capacity;
using sink::Family;
using sink::LengthUnit;

constexpr int kModifierHeader = 4;
constexpr int kMoneyDigits = 19;

// The first words of the types that every database has, and that mean the same in each.
constexpr std::string_view kBuiltIn =
    " boolean smallint integer bigint real double numeric money character bpchar text name \"char\""
    " bytea date time timestamp interval uuid json jsonb jsonpath xml bit inet cidr macaddr"
    " macaddr8 point line lseg box path polygon circle tsvector tsquery oid pg_lsn int4range"
    " int8range numrange tsrange tstzrange daterange ";

std::string ScalarType(const arrow::DataType& type) {
  switch (type.id()) {
    case Type::BOOL:
      return "boolean";
    case Type::INT8:
    case Type::INT16:
      return "smallint";
    case Type::INT32:
      return "integer";
    case Type::INT64:
      return "bigint";
    case Type::FLOAT:
      return "real";
    case Type::DOUBLE:
      return "double precision";
    case Type::DECIMAL128:
      return fmt::format("numeric({},{})", As<arrow::Decimal128Type>(type).precision(),
                         As<arrow::Decimal128Type>(type).scale());
    case Type::DATE32:
      return "date";
    case Type::TIMESTAMP:
      return IsWallClock(type) ? "timestamp" : "timestamptz";
    case Type::BINARY:
      return "bytea";
    default:
      return arrow::is_nested(type.id()) ? "jsonb" : "text";
  }
}

Capacity NumericCapacity(int modifier) {
  if (modifier < kModifierHeader) return {.family = Family::kDecimal};
  // The scale is a signed number of 11 bits.
  const int bits = modifier - kModifierHeader;
  return sink::Decimals(bits >> 16, ((bits & 0x7FF) ^ 0x400) - 0x400);
}

Capacity CapacityOf(uint32_t type, int modifier, int money_scale) {
  const int decimals = modifier < 0 ? 6 : std::min(modifier & 0xFFFF, 6);
  switch (type) {
    case oid::kBool:
      return sink::Typed(Family::kBoolean, arrow::boolean());
    case oid::kInt2:
      return sink::Typed(Family::kInteger, arrow::int16());
    case oid::kInt4:
      return sink::Typed(Family::kInteger, arrow::int32());
    case oid::kInt8:
      return sink::Typed(Family::kInteger, arrow::int64());
    case oid::kFloat4:
      return sink::Typed(Family::kFloat, arrow::float32());
    case oid::kFloat8:
      return sink::Typed(Family::kFloat, arrow::float64());
    case oid::kNumeric:
      return NumericCapacity(modifier);
    case oid::kMoney:
      return sink::Decimals(kMoneyDigits, money_scale);
    case oid::kDate:
      return sink::Typed(Family::kDate, arrow::date32());
    case oid::kTimestamp:
      return sink::Timestamps(WallClockType(), decimals);
    case oid::kTimestampTz:
      return sink::Timestamps(InstantType(), decimals);
    case oid::kTime:
    case oid::kTimeTz:
      return sink::TimesOfDay(decimals, type == oid::kTimeTz);
    case oid::kInterval:
      return {.scale = decimals};
    case oid::kBytea:
      return {.family = Family::kBinary};
    case oid::kName:
      return sink::Sized(Family::kText, 63, LengthUnit::kBytes);
    case oid::kChar:
      return sink::Sized(Family::kText, 1, LengthUnit::kBytes);
    case oid::kText:
    case oid::kVarchar:
    case oid::kBpchar:
      if (modifier < kModifierHeader) return {.family = Family::kText};
      return sink::Sized(Family::kText, modifier - kModifierHeader, LengthUnit::kCharacters,
                         type == oid::kBpchar);
    default:
      return {};
  }
}

}  // namespace

std::string NewColumnType(const SinkColumn& column, const SinkPlan& plan) {
  const std::string base = sink::ParseTypeName(column.source_type).base();
  if (plan.source_engine == Engine::kPostgres &&
      kBuiltIn.find(" " + base + " ") != std::string_view::npos) {
    return column.source_type;
  }
  const arrow::DataType& type = *column.type;
  if (type.id() == Type::LIST && !arrow::is_nested(type.field(0)->type()->id()))
    return ScalarType(*type.field(0)->type()) + "[]";
  if (type.id() != Type::STRING) return ScalarType(type);
  switch (sink::MeaningOf(column, plan)) {
    case sink::Meaning::kUuid:
      return "uuid";
    case sink::Meaning::kJson:
      return "json";
    case sink::Meaning::kNumber:
      return "numeric";
    case sink::Meaning::kTimeOfDay:
      return "time";
    default:
      return "text";
  }
}

// A result describes a domain as its base type, which is what a value must fit.
Status MeasureColumns(Connection& connection, sink::Columns& columns, int money_scale,
                      const Cancellation& stop) {
  Names casts;
  for (const sink::StoredColumn& column : columns) casts.push_back("NULL::" + column.sql_type);
  ARROW_ASSIGN_OR_RAISE(const Rows shape,
                        connection.Query("SELECT " + Join(casts) + " WHERE false", {}, stop));
  for (int i = 0; i < std::ssize(columns); ++i) {
    sink::StoredColumn& column = columns[i];
    uint32_t type = PQftype(shape.get(), i);
    int modifier = PQfmod(shape.get(), i);
    bool is_array = false;
    if (CapacityOf(type, modifier, money_scale).family == Family::kParsed && type != oid::kUuid &&
        type != oid::kJsonb) {
      ARROW_ASSIGN_OR_RAISE(const Rows found, connection.Query(R"(
          SELECT e.oid IS NOT NULL, t.typtype = 'e',
                 coalesce(nullif(e.typbasetype, 0), e.oid, t.oid), coalesce(e.typtypmod, -1),
                 coalesce(e.oid, 0)
          FROM pg_catalog.pg_type t
          LEFT JOIN pg_catalog.pg_type e ON e.oid = t.typelem AND e.typarray = t.oid
          WHERE t.oid = $1)",
                                                               {std::to_string(type)}, stop));
      is_array = found.Flag(0, 0);
      column.element_id = static_cast<uint32_t>(found.Integer(0, 4));
      type = found.Flag(0, 1) ? oid::kText : static_cast<uint32_t>(found.Integer(0, 2));
      if (modifier < 0) modifier = static_cast<int>(found.Integer(0, 3));
    }
    column.type_id = type;
    column.holds = CapacityOf(type, modifier, money_scale);
    column.holds.is_array = is_array;
    column.holds.holds_nan = type != oid::kMoney;
    column.holds.holds_nul = type == oid::kBytea;
  }
  return Status::OK();
}

}  // namespace lakefeed::db::postgres
