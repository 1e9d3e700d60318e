#include "lakefeed/db/sink/destination.h"

#include <array>

#include "lakefeed/core/hash.h"

namespace lakefeed::db::sink {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kRemedies = {{
    {"the source's URL", "the target's URL"},
    {"the source's option", "the target's option"},
    {"the PostgreSQL source", "the PostgreSQL target"},
    {"the source names no", "the target names no"},
    {"database in the source", "database in the target"},
    {"grant this user SELECT on the table and USAGE on its schema", "grant it to this user"},
    {"grant this user SELECT on the table", "grant it to this user"},
    {"hidden rows would be taken for deleted ones", "hidden rows could not be replaced"},
    {"on a replica, set hot_standby_feedback or raise max_standby_streaming_delay", "run again"},
}};

}  // namespace

std::string Destination::List(const Columns& columns, const std::string& prefix) const {
  Names names;
  for (const StoredColumn& column : columns) names.push_back(prefix + Name(column.name));
  return Join(names);
}

Result<int64_t> Destination::Number(const std::string& sql, const Names& parameters) {
  ARROW_ASSIGN_OR_RAISE(const Rows rows, Query(sql, parameters));
  return rows.empty() ? 0 : ParseNumber<int64_t>(rows[0][0]).value_or(0);
}

std::string Destination::Bind(const std::string& text, Names& parameters) const {
  parameters.push_back(text);
  return engine_ == Engine::kPostgres ? fmt::format("${}", parameters.size()) : "?";
}

std::string Destination::BindTime(const StoredColumn& column, int64_t micros, const TypePtr& type,
                                  Names& parameters) const {
  if (type->id() == arrow::Type::DATE32 && micros % kMicrosPerDay == 0)
    return Bind(FormatDate(micros / kMicrosPerDay), parameters);
  const bool shows_zone = column.holds.family == Family::kText && type->Equals(InstantType());
  return Bind(FormatTimestamp(micros) + (shows_zone ? "+00" : ""), parameters);
}

std::string Destination::Definitions(const Columns& columns) const {
  Names parts;
  for (const StoredColumn& column : columns) {
    parts.push_back(fmt::format("{} {}{} {}", Name(column.name), column.sql_type, column.collation,
                                column.is_key ? "NOT NULL" : "NULL"));
  }
  return Join(parts);
}

Result<TableName> Destination::Create(const TableName& table, const Columns& columns,
                                      const Columns& key) {
  ARROW_RETURN_NOT_OK(
      Execute(fmt::format("CREATE TABLE {} ({}{})", Table(table), Definitions(columns),
                          key.empty() ? "" : ", PRIMARY KEY (" + List(key) + ")")));
  return table;
}

Status Destination::Alter(const TableName& table, const Columns& added, const Columns& dropped) {
  for (const StoredColumn& column : added) {
    ARROW_RETURN_NOT_OK(Execute(fmt::format("ALTER TABLE {} ADD {} {}{} NULL", Table(table),
                                            Name(column.name), column.sql_type, column.collation)));
  }
  for (const StoredColumn& column : dropped) {
    ARROW_RETURN_NOT_OK(
        Execute(fmt::format("ALTER TABLE {} DROP COLUMN {}", Table(table), Name(column.name))));
  }
  return Status::OK();
}

Status Destination::Empty(const TableName& table) { return Execute("DELETE FROM " + Table(table)); }

uint64_t TableHash(const TableName& table) {
  return HashBytes(table.name, HashBytes(table.schema));
}

Status NotATable(const TableName& table, std::string_view kind) {
  return Fail(ErrorKind::kUsage, "'{}' in the target is {}; choose another destination", table.name,
              kind);
}

Status Reworded(const Status& status) {
  if (status.ok()) return status;
  std::string message = status.message();
  for (const auto& [reading, writing] : kRemedies) message = ReplaceAll(message, reading, writing);
  const ErrorKind kind = KindOf(status);
  return MakeError(kind == ErrorKind::kInterrupted ? ErrorKind::kUnavailable : kind, message);
}

Status CommitOutcome(const Status& status) {
  const bool is_lost = IsKind(status, ErrorKind::kInterrupted) &&
                       Lower(status.message()).find("deadlock") == std::string::npos;
  if (!is_lost) return Reworded(status);
  return Fail(ErrorKind::kCommitUnknown, "the commit may or may not have landed: {}",
              status.message());
}

}  // namespace lakefeed::db::sink
