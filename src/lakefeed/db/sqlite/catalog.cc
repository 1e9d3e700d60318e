#include "lakefeed/db/sqlite/catalog.h"

#include "lakefeed/core/secrets.h"
#include "lakefeed/db/sql.h"
#include "lakefeed/db/sqlite/values.h"

namespace lakefeed::db::sqlite {
namespace {

Result<Names> FirstColumn(const Database& database, const std::string& sql, const Names& bound) {
  ARROW_ASSIGN_OR_RAISE(const auto rows, database.Query(sql, bound));
  Names values;
  for (const Names& row : rows) values.push_back(row[0]);
  return values;
}

Result<Names> FindKey(const Database& database, const std::string& table) {
  ARROW_ASSIGN_OR_RAISE(
      Names key,
      FirstColumn(database, "SELECT name FROM pragma_table_xinfo(?1) WHERE pk ORDER BY pk",
                  {table}));
  if (!key.empty()) return key;
  return FirstColumn(database, R"(
      SELECT name FROM pragma_index_info((
        SELECT i.name
        FROM pragma_index_list(?1) i, pragma_index_info(i.name) k
        LEFT JOIN pragma_table_xinfo(?1) c ON c.cid = k.cid
        WHERE i."unique" AND NOT i.partial
        GROUP BY i.name HAVING min(coalesce(c."notnull", 0))
        ORDER BY count(*), i.name LIMIT 1))
      ORDER BY seqno)",
                     {table});
}

// A table WITHOUT ROWID has no answer.
int64_t EstimateRows(const Database& database, const std::string& table) {
  const auto span = FirstColumn(
      database,
      fmt::format("SELECT (SELECT max(rowid) FROM {0}) - (SELECT min(rowid) FROM {0}) + 1",
                  Quote(table)),
      {});
  return span.ok() ? ParseNumber<int32_t>(span->at(0)).value_or(0) : 0;
}

/// The table's own name, if `name` is SQL.
std::string Unquoted(std::string_view name) {
  for (const std::string_view schema : {"main.", "\"main\"."}) {
    if (!Lower(name).starts_with(schema)) continue;
    name.remove_prefix(schema.size());
    break;
  }
  if (name.size() < 2 || name.front() != '"' || name.back() != '"') return std::string(name);
  return ReplaceAll(name.substr(1, name.size() - 2), "\"\"", "\"");
}

Result<Description> DescribeTable(const Database& database, const std::string& wanted) {
  ARROW_ASSIGN_OR_RAISE(const auto found, database.Query(R"(
      SELECT name, type, sql FROM sqlite_master
      WHERE type IN ('table', 'view') AND name COLLATE NOCASE IN (?1, ?2)
      ORDER BY name <> ?1 COLLATE NOCASE)",
                                                         {wanted, Unquoted(wanted)}));
  if (found.empty()) {
    ARROW_ASSIGN_OR_RAISE(const Names tables, FirstColumn(database, R"(
        SELECT name FROM sqlite_master
        WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name LIMIT 20)",
                                                          {}));
    return Fail(ErrorKind::kUsage, "the database has no table or view '{}'; it has {}", wanted,
                tables.empty() ? "none" : Join(tables));
  }
  const std::string& name = found[0][0];
  Description description{
      .relation = {.label = name, .kind = found[0][1], .fingerprint = found[0][2]},
      .from = Quote(name),
      .qualifier = Quote(name)};
  if (description.relation.kind != "table") return description;
  ARROW_ASSIGN_OR_RAISE(description.relation.key, FindKey(database, name));
  description.relation.estimated_rows = EstimateRows(database, name);
  return description;
}

}  // namespace

Result<Description> DescribeSubject(const Database& database, const std::string& database_name,
                                    const Selector& selector) {
  Description description{.relation = {.label = "the query", .kind = "query"},
                          .from = Enclose(selector.query) + " AS source",
                          .qualifier = "source"};
  if (!selector.table.empty()) {
    ARROW_ASSIGN_OR_RAISE(description, DescribeTable(database, selector.table));
  }
  Relation& relation = description.relation;
  relation.identity = database_name + (selector.table.empty() ? ": " + MaskPasswords(selector.query)
                                                              : "." + relation.label);
  relation.fingerprint += relation.kind;
  const std::string all = "SELECT * FROM " + description.from;
  // An old view may rely on them, and the user cannot change it for us.
  if (relation.kind == "view" && !database.Prepare(all).ok())
    database.AllowDoubleQuotedStrings(true);
  const auto shape = database.Prepare(all);
  ARROW_RETURN_NOT_OK(About(relation.label, shape.status()));
  for (int i = 0; i < sqlite3_column_count(shape->get()); ++i) {
    const char* declaration = sqlite3_column_decltype(shape->get(), i);
    const std::string declared = declaration != nullptr ? declaration : "";
    relation.columns.push_back({.name = sqlite3_column_name(shape->get(), i),
                                .source_type = declared,
                                .type = arrow::utf8(),
                                .type_follows_data = true,
                                .is_character = MayBeMeantAsText(declared)});
  }
  return description;
}

Result<TableList> ReadTableList(const Database& database) {
  // Shadow tables hold the insides of virtual ones.
  ARROW_ASSIGN_OR_RAISE(const auto rows, database.Query(R"(
      SELECT name, type FROM pragma_table_list
      WHERE schema = 'main' AND type <> 'shadow' AND name NOT GLOB 'sqlite_*')"));
  TableList list{.default_schema = "main", .schemas = {"main"}};
  for (const Names& row : rows) {
    list.tables.push_back(
        {.name = {"main", row[0]},
         .is_view = row[1] == "view",
         .estimated_rows = row[1] == "table" ? EstimateRows(database, row[0]) : 0});
  }
  return list;
}

}  // namespace lakefeed::db::sqlite
