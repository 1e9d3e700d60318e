#include "lakefeed/db/sqlserver/catalog.h"

#include <algorithm>
#include <map>
#include <utility>

#include "lakefeed/core/secrets.h"

namespace lakefeed::db::sqlserver {
namespace {

using odbc::Connection;
using odbc::Rows;

constexpr int64_t kRowStart = 1;
constexpr int64_t kRowEnd = 2;

Result<std::optional<Subject>> FindObject(Connection& connection, const std::string& schema,
                                          const std::string& name, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(
      const Rows found,
      connection.Run({R"(SELECT DB_NAME() AS db, s.name AS owner, o.name, o.type, o.object_id
                         FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id
                         WHERE o.object_id = OBJECT_ID(?) AND o.type IN ('U', 'V', 'SN', 'ET'))",
                      {(schema.empty() ? "" : Bracket(schema) + ".") + Bracket(name)}},
                     stop));
  if (found.size() == 0) return std::nullopt;
  const std::map<std::string, std::string, std::less<>> kinds = {
      {"U", "table"}, {"V", "view"}, {"SN", "synonym"}, {"ET", "external table"}};
  const std::string quoted = Bracket(found.Text(0, "owner")) + "." + Bracket(found.Text(0, "name"));
  const auto kind = kinds.find(Strip(found.Text(0, "type")));
  return Subject{.database = found.Text(0, "db"),
                 .label = found.Text(0, "owner") + "." + found.Text(0, "name"),
                 .kind = kind == kinds.end() ? "view" : kind->second,
                 .object_id = std::to_string(found.Integer(0, "object_id")),
                 .name = quoted,
                 .source = {.from = quoted}};
}

Result<Subject> FindTable(Connection& connection, const std::string& wanted,
                          const Cancellation& stop) {
  const Names parts = SplitName(wanted);
  std::vector<std::pair<std::string, std::string>> readings;
  if (parts.size() == 3) {
    ARROW_ASSIGN_OR_RAISE(const Rows known,
                          connection.Run({"SELECT DB_ID(?) AS id", {parts[0]}}, stop));
    if (known.Value(0, "id")) {
      ARROW_RETURN_NOT_OK(connection.Run({"USE " + Bracket(parts[0])}, stop));
      readings.emplace_back(parts[1], parts[2]);
    }
  }
  // Names that have dots of their own, without brackets.
  if (readings.empty() && parts.size() > 1)
    readings.emplace_back(parts[0], Join(std::span(parts).subspan(1), "."));
  if (readings.empty() || parts.size() == 2) readings.emplace_back("", Join(parts, "."));
  for (const auto& [schema, name] : readings) {
    ARROW_ASSIGN_OR_RAISE(auto subject, FindObject(connection, schema, name, stop));
    if (subject) return std::move(*subject);
  }
  ARROW_ASSIGN_OR_RAISE(const Rows database, connection.Run({"SELECT DB_NAME() AS db"}, stop));
  return Fail(ErrorKind::kUsage,
              "the database '{}' has no table or view '{}' that this user may see; write "
              "SCHEMA.TABLE or DATABASE.SCHEMA.TABLE{}",
              database.Text(0, "db"), wanted,
              parts.size() > 3 ? ", or use --query for a linked server" : "");
}

Status AddColumn(const Rows& columns, size_t row, Description& description) {
  std::string base = columns.Text(row, "system_type_name");
  base.resize(std::min(base.find('('), base.size()));
  const std::string own = columns.Text(row, "user_type_name");
  // A user's type can be named like one of the system's; these are not aliases.
  const bool special = base.empty() || own == "vector";
  const std::string collation = columns.Text(row, "collation_name");
  if (!std::ranges::all_of(collation, [](unsigned char c) { return std::isalnum(c) || c == '_'; }))
    return Fail(ErrorKind::kFailed, "the server names the unusable collation '{}'", collation);
  const SqlType& type = description.types.emplace_back(
      Declaration{special ? own : base, columns.Integer(row, "max_length"),
                  static_cast<int>(columns.Integer(row, "precision")),
                  static_cast<int>(columns.Integer(row, "scale")), collation});
  Column& column =
      description.relation.columns.emplace_back(type.Describe(columns.Text(row, "name")));
  column.is_nullable = columns.Integer(row, "is_nullable") != 0;
  column.is_identity = columns.Integer(row, "is_identity_column") != 0;
  description.relation.fingerprint +=
      DumpJson({columns.Text(row, "column_id"), column.name, column.source_type, collation,
                columns.Text(row, "masked")});
  return Status::OK();
}

// The catalog's columns of a view go stale when its tables change.
Status DescribeResult(Connection& connection, const Subject& subject, Description& description,
                      const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(
      const Rows columns,
      connection.Run({"EXEC sp_describe_first_result_set ?",
                      {subject.source.with + "SELECT * FROM " + subject.source.from}},
                     stop));
  for (size_t row = 0; row < columns.size(); ++row)
    ARROW_RETURN_NOT_OK(AddColumn(columns, row, description));
  return Status::OK();
}

/// Gives each column's position by its id.
Result<std::map<int64_t, int>> DescribeColumns(Connection& connection, const Subject& subject,
                                               Description& description, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const Rows columns, connection.Run({fmt::format(R"(
      SELECT c.column_id, c.name, TYPE_NAME(c.system_type_id) AS system_type_name,
             TYPE_NAME(c.user_type_id) AS user_type_name, c.max_length, c.precision, c.scale,
             c.collation_name, c.is_nullable, c.is_identity AS is_identity_column, c.is_hidden,
             c.generated_always_type,
             CASE WHEN c.is_computed = 0 THEN 1
                  WHEN COLUMNPROPERTY(c.object_id, c.name, 'UserDataAccess') = 1
                    OR COLUMNPROPERTY(c.object_id, c.name, 'SystemDataAccess') = 1 THEN 0
                  ELSE COLUMNPROPERTY(c.object_id, c.name, 'IsDeterministic') END AS steady,
             CASE WHEN c.is_masked = 0 THEN 0
                  WHEN HAS_PERMS_BY_NAME(DB_NAME(), 'DATABASE', 'UNMASK') = 1
                    OR HAS_PERMS_BY_NAME(?, 'OBJECT', 'UNMASK', c.name, 'COLUMN') = 1 THEN 0
                  ELSE 1 END AS masked
      FROM sys.columns c WHERE c.object_id = {} AND c.is_column_set = 0 ORDER BY c.column_id)",
                                                                        subject.object_id),
                                                            {subject.name}},
                                                           stop));
  std::map<int64_t, int> positions;
  for (size_t row = 0; row < columns.size(); ++row) {
    const int64_t generated = columns.Integer(row, "generated_always_type");
    if (columns.Integer(row, "is_hidden") != 0 && generated != kRowStart && generated != kRowEnd)
      continue;
    const auto position = static_cast<int>(description.types.size());
    positions[columns.Integer(row, "column_id")] = position;
    ARROW_RETURN_NOT_OK(AddColumn(columns, row, description));
    if (columns.Integer(row, "masked") != 0) description.masked.push_back(position);
    if (columns.Value(row, "steady") == "0")
      description.volatile_column = columns.Text(row, "name");
    if (description.types.back().family() == Family::kRowVersion ||
        (generated == kRowStart && !description.version_column)) {
      description.version_column = position;
    }
  }
  return positions;
}

Status DescribeIndexes(Connection& connection, const Subject& subject,
                       const std::map<int64_t, int>& positions, Description& description,
                       const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const Rows parts, connection.Run({fmt::format(R"(
      SELECT i.index_id, i.type, i.is_primary_key, i.is_unique, k.column_id
      FROM sys.indexes i
      JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
      WHERE i.object_id = {} AND k.key_ordinal > 0 AND i.has_filter = 0 AND i.is_disabled = 0
        AND i.is_hypothetical = 0
      ORDER BY i.index_id, k.key_ordinal)",
                                                                      subject.object_id)},
                                                         stop));
  Relation& relation = description.relation;
  for (size_t first = 0, row = 0; first < parts.size(); first = row) {
    const bool primary = parts.Integer(first, "is_primary_key") != 0;
    bool usable = parts.Integer(first, "is_unique") != 0;
    std::vector<int> columns;
    for (; parts.Value(row, "index_id") == parts.Value(first, "index_id"); ++row) {
      const auto position = positions.find(parts.Integer(row, "column_id"));
      usable &= position != positions.end() && !relation.columns[position->second].is_nullable;
      if (position != positions.end()) columns.push_back(position->second);
    }
    if (!columns.empty()) description.indexed.push_back(columns.front());
    const bool shorter = description.key.empty() || columns.size() < description.key.size();
    if (!usable || description.key_is_primary || (!primary && !shorter)) continue;
    description.key = columns;
    description.key_is_primary = primary;
    description.key_is_clustered = parts.Integer(first, "type") == 1;
  }
  for (const int column : description.key) relation.key.push_back(relation.columns[column].name);
  return Status::OK();
}

Status DescribeTable(Connection& connection, const Subject& subject, Description& description,
                     const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto positions,
                        DescribeColumns(connection, subject, description, stop));
  ARROW_RETURN_NOT_OK(DescribeIndexes(connection, subject, positions, description, stop));
  ARROW_ASSIGN_OR_RAISE(const Rows table, connection.Run({fmt::format(R"(
      SELECT CONVERT(nvarchar(30), t.modify_date, 121) AS altered_at, t.is_memory_optimized,
             OBJECT_ID(?) AS named
      FROM sys.tables t WHERE t.object_id = {})",
                                                                      subject.object_id),
                                                          {subject.name}},
                                                         stop));
  if (table.Text(0, "named") != subject.object_id)
    return Fail(ErrorKind::kInterrupted, "it was renamed or dropped meanwhile; run again");
  description.altered_at = table.Text(0, "altered_at");
  description.is_memory_optimized = table.Integer(0, "is_memory_optimized") != 0;
  if (!description.volatile_column.empty()) description.version_column.reset();
  return Status::OK();
}

}  // namespace

Result<Subject> FindSubject(Connection& connection, const Selector& selector,
                            const Cancellation& stop) {
  if (!selector.table.empty()) return FindTable(connection, selector.table, stop);
  ARROW_ASSIGN_OR_RAISE(Subquery source, AsSubquery(selector.query));
  ARROW_ASSIGN_OR_RAISE(const Rows database, connection.Run({"SELECT DB_NAME() AS db"}, stop));
  return Subject{.database = database.Text(0, "db"),
                 .label = "the query",
                 .kind = "query",
                 .source = std::move(source),
                 .query = selector.query};
}

Result<Description> DescribeSubject(Connection& connection, const Subject& subject,
                                    const Cancellation& stop) {
  Description description{
      .relation = {.identity = subject.database + (subject.query.empty()
                                                       ? "." + subject.label
                                                       : ": " + MaskPasswords(subject.query)),
                   .label = subject.label,
                   .kind = subject.kind,
                   .fingerprint = subject.object_id}};
  ARROW_RETURN_NOT_OK(subject.is_table() ? DescribeTable(connection, subject, description, stop)
                                         : DescribeResult(connection, subject, description, stop));
  Relation& relation = description.relation;
  // Whatever is computed from a masked column is masked too.
  relation.can_hash_rows = !description.version_column && description.masked.empty();
  if (description.version_column) {
    const Column& version = relation.columns[*description.version_column];
    relation.row_version = version.name;
    // With its period dropped for a while, a row can be changed under its old start.
    if (!version.is_row_version) relation.fingerprint += description.altered_at;
  }
  return description;
}

Result<Rows> RunIfPossible(Connection& connection, const std::string& sql,
                           const Cancellation& stop) {
  auto rows = connection.Run({sql}, stop);
  return IsKind(rows.status(), ErrorKind::kUsage) ? Rows() : rows;
}

Result<TableList> ReadTableList(odbc::Connection& connection, const Cancellation& stop) {
  // The schemas from 16384 on belong to the fixed roles.
  ARROW_ASSIGN_OR_RAISE(const Rows schemas, connection.Run({R"(
      SELECT s.name, SCHEMA_NAME() AS own FROM sys.schemas s
      WHERE s.schema_id < 16384 AND s.name NOT IN ('sys', 'guest', 'INFORMATION_SCHEMA'))"},
                                                           stop));
  ARROW_ASSIGN_OR_RAISE(const Rows tables, connection.Run({R"(
      SELECT s.name AS owner, o.name, o.type, o.object_id,
             HAS_PERMS_BY_NAME(QUOTENAME(s.name) + N'.' + QUOTENAME(o.name), 'OBJECT', 'SELECT')
               AS readable
      FROM sys.objects o JOIN sys.schemas s ON s.schema_id = o.schema_id
      WHERE o.type IN ('U', 'V') AND o.is_ms_shipped = 0)"},
                                                          stop));
  ARROW_ASSIGN_OR_RAISE(
      const Rows parts,
      RunIfPossible(connection,
                    "SELECT p.object_id, p.rows FROM sys.partitions p WHERE p.index_id IN (0, 1)",
                    stop));
  std::map<int64_t, int64_t> sizes;
  for (size_t row = 0; row < parts.size(); ++row)
    sizes[parts.Integer(row, "object_id")] += parts.Integer(row, "rows");
  TableList list{.default_schema = schemas.Value(0, "own").value_or("dbo")};
  for (size_t row = 0; row < schemas.size(); ++row)
    list.schemas.push_back(schemas.Text(row, "name"));
  for (size_t row = 0; row < tables.size(); ++row) {
    list.tables.push_back({.name = {tables.Text(row, "owner"), tables.Text(row, "name")},
                           .is_view = Strip(tables.Text(row, "type")) == "V",
                           .is_readable = tables.Integer(row, "readable") != 0,
                           .estimated_rows = sizes[tables.Integer(row, "object_id")]});
  }
  return list;
}

}  // namespace lakefeed::db::sqlserver
