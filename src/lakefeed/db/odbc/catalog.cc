#include "lakefeed/db/odbc/catalog.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <utility>

#include "lakefeed/core/secrets.h"
#include "lakefeed/db/odbc/statement.h"
#include "lakefeed/db/sql.h"

namespace lakefeed::db::odbc {
namespace {

struct Table {
  std::string catalog;
  std::string schema;
  std::string name;
  std::string kind;
  bool is_here = true;  ///< In the connection's own catalog.

  std::string Label() const { return schema.empty() ? name : schema + "." + name; }
};

/// An argument of a catalog function: null if it is empty.
SQLCHAR* Argument(std::string& text) {
  return text.empty() ? nullptr : reinterpret_cast<SQLCHAR*>(text.data());
}

// Drivers agree on the order of a catalog function's columns, but not on their names.
std::string Cell(const Rows& rows, size_t row, size_t column) {
  return column < rows.names.size() ? rows.values[row][column].value_or("") : "";
}

std::string Quoted(const Connection& connection, const std::string& name) {
  const std::string quote = connection.Info(SQL_IDENTIFIER_QUOTE_CHAR);
  return Quote(name, Strip(quote).empty() ? '"' : quote.front());
}

Result<std::vector<Table>> AllTables(Connection& connection, const Cancellation& stop) {
  const auto call = [](SQLHSTMT statement) {
    return SQLTables(statement, nullptr, 0, nullptr, 0, nullptr, 0, nullptr, 0);
  };
  ARROW_ASSIGN_OR_RAISE(const Rows listed, connection.Call(call, stop));
  const std::string database = connection.Info(SQL_DATABASE_NAME);
  std::vector<Table> tables;
  for (size_t row = 0; row < listed.size(); ++row) {
    const std::string catalog = Cell(listed, row, 0);
    tables.push_back({catalog, Cell(listed, row, 1), Cell(listed, row, 2),
                      Lower(Cell(listed, row, 3)),
                      catalog.empty() || database.empty() || catalog == database});
  }
  return tables;
}

Result<Table> FindTable(Connection& connection, const std::string& wanted,
                        const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<Table> listed, AllTables(connection, stop));
  std::string bare = wanted;
  std::erase_if(bare, [](char c) { return Contains(std::string_view("\"`[]"), c); });
  std::vector<Table> found;
  for (const int attempt : {0, 1, 2}) {
    for (const Table& table : listed) {
      const auto matches = [&](const std::string& name) {
        return attempt < 2 ? name == (attempt == 0 ? wanted : bare)
                           : FoldCase(name) == FoldCase(bare);
      };
      const bool is_named = matches(table.name) || matches(table.Label()) ||
                            wanted == Quote(table.name) ||
                            wanted == Quote(table.schema) + "." + Quote(table.name);
      if ((table.is_here && is_named) || matches(table.catalog + "." + table.Label())) {
        found.push_back(table);
      }
    }
    if (!found.empty()) break;
  }
  if (found.size() == 1) return found.front();
  if (found.empty()) {
    return Fail(ErrorKind::kUsage,
                "the driver lists no table or view '{}'; check the name, or use --query", wanted);
  }
  return Fail(ErrorKind::kUsage, "'{}' may be {} or {}; write it with its schema", wanted,
              found[0].Label(), found[1].Label());
}

Result<Names> FindKey(Connection& connection, Table table, const Cancellation& stop) {
  const auto call = [&](SQLHSTMT statement) {
    return SQLPrimaryKeys(statement, Argument(table.catalog), SQL_NTS, Argument(table.schema),
                          SQL_NTS, Argument(table.name), SQL_NTS);
  };
  const auto parts = connection.Call(call, stop);
  // Not every driver has the function.
  if (IsKind(parts.status(), ErrorKind::kFailed)) return Names();
  ARROW_RETURN_NOT_OK(parts.status());
  std::map<int, std::string> ordered;
  for (size_t row = 0; row < parts->size(); ++row) {
    if (Cell(*parts, row, 2) == table.name)
      ordered[ParseNumber<int>(Cell(*parts, row, 4)).value_or(0)] = Cell(*parts, row, 3);
  }
  Names key;
  for (const auto& part : ordered) key.push_back(part.second);
  return key;
}

TypePtr TypeFor(const ResultColumn& column, bool is_unsigned, const std::string& name) {
  const auto precision = static_cast<int>(std::min<SQLULEN>(column.size, kMaxDecimalDigits + 1));
  switch (column.type) {
    case SQL_BIT:
      return arrow::boolean();
    case SQL_TINYINT:
      return arrow::int16();
    case SQL_SMALLINT:
      return is_unsigned ? arrow::int32() : arrow::int16();
    case SQL_INTEGER:
      return is_unsigned ? arrow::int64() : arrow::int32();
    case SQL_BIGINT:
      return is_unsigned ? arrow::decimal128(20, 0) : arrow::int64();
    case SQL_REAL:
      return arrow::float32();
    case SQL_FLOAT:
    case SQL_DOUBLE:
      return arrow::float64();
    case SQL_DECIMAL:
    case SQL_NUMERIC:
      if (precision < 1 || precision > kMaxDecimalDigits || column.scale < 0 ||
          column.scale > precision)
        return arrow::utf8();
      return arrow::decimal128(precision, column.scale);
    case SQL_TYPE_DATE:
      return arrow::date32();
    case SQL_TYPE_TIMESTAMP:
      // ODBC has no zones, so a time that has one is safe only as the driver's text.
      return name.ends_with("tz") || name.ends_with("with time zone") ? arrow::utf8()
                                                                      : WallClockType();
    case SQL_BINARY:
    case SQL_VARBINARY:
    case SQL_LONGVARBINARY:
      return arrow::binary();
    default:
      return arrow::utf8();
  }
}

Status DescribeColumns(Connection& connection, const std::string& qualifier,
                       Description& description, const Cancellation& stop) {
  constexpr std::array kCharacterTypes = {SQL_CHAR,  SQL_VARCHAR,  SQL_LONGVARCHAR,
                                          SQL_WCHAR, SQL_WVARCHAR, SQL_WLONGVARCHAR};
  // It drops a time's zone and era, even when asked for text.
  const bool mangles_times = connection.Info(SQL_DRIVER_NAME).starts_with("psqlodbc");
  Statement statement(connection);
  const Statement::Watch watch(statement, stop);
  ARROW_RETURN_NOT_OK(statement.Execute({"SELECT * FROM " + description.from + " WHERE 1 = 0"}));
  ARROW_ASSIGN_OR_RAISE(const std::vector<ResultColumn> columns, statement.Columns());
  SQLUSMALLINT number = 0;
  for (const ResultColumn& column : columns) {
    SQLLEN is_unsigned = 0;
    std::array<char, 256> text{};
    SQLSMALLINT length = 0;
    SQLColAttribute(statement.handle(), ++number, SQL_DESC_UNSIGNED, nullptr, 0, nullptr,
                    &is_unsigned);
    SQLColAttribute(statement.handle(), number, SQL_DESC_TYPE_NAME, text.data(), text.size() - 1,
                    &length, nullptr);
    const std::string type_name = Lower(text.data());
    description.relation.columns.push_back(
        {.name = column.name,
         .source_type = type_name,
         .type = TypeFor(column, is_unsigned != 0, type_name),
         .is_character = Contains(kCharacterTypes, column.type)});
    const std::string& quoted =
        description.names.emplace_back(qualifier + "." + Quoted(connection, column.name));
    const bool is_time = column.type == SQL_TYPE_DATE || column.type == SQL_TYPE_TIME ||
                         column.type == SQL_TYPE_TIMESTAMP;
    description.expressions.push_back(
        is_time && mangles_times ? fmt::format("CAST({} AS varchar(64))", quoted) : quoted);
  }
  return Status::OK();
}

}  // namespace

Result<Description> DescribeSubject(Connection& connection, const Selector& selector,
                                    const Cancellation& stop) {
  // A database that is a file has its path for a name.
  const std::filesystem::path name = connection.Info(SQL_DATABASE_NAME);
  const std::string database = name.has_parent_path() ? name.stem() : name;
  // Oracle takes no AS before a table's alias.
  Description description{.relation = {.identity = database + ": " + MaskPasswords(selector.query),
                                       .label = "the query",
                                       .kind = "query"},
                          .from = Enclose(selector.query) + " source_rows"};
  if (!selector.table.empty()) {
    ARROW_ASSIGN_OR_RAISE(const Table table, FindTable(connection, selector.table, stop));
    description.relation = {
        .identity = database + "." + table.Label(), .label = table.Label(), .kind = table.kind};
    ARROW_ASSIGN_OR_RAISE(description.relation.key, FindKey(connection, table, stop));
    Names path;
    if (!table.catalog.empty() && table.catalog != name)
      path.push_back(Quoted(connection, table.catalog));
    if (!table.schema.empty()) path.push_back(Quoted(connection, table.schema));
    path.push_back(Quoted(connection, table.name));
    description.from = Join(path, ".");
  }
  const std::string qualifier = selector.table.empty() ? "source_rows" : description.from;
  ARROW_RETURN_NOT_OK(
      About(description.relation.label, DescribeColumns(connection, qualifier, description, stop)));
  return description;
}

Result<TableList> ReadTableList(Connection& connection, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<Table> tables, AllTables(connection, stop));
  TableList list;
  for (const Table& table : tables) {
    if (!table.is_here || table.kind.starts_with("system") ||
        Lower(table.schema) == "information_schema" ||
        !(table.kind.ends_with("table") || table.kind.ends_with("view"))) {
      continue;
    }
    list.schemas.push_back(table.schema);
    list.tables.push_back({.name = {table.schema, table.name}, .is_view = table.kind == "view"});
  }
  // ODBC cannot tell, so this goes by the usual names.
  if (!list.schemas.empty()) list.default_schema = list.schemas.front();
  for (const std::string& usual : Names{"main", "public", "dbo", connection.Info(SQL_USER_NAME)}) {
    if (const auto found = FindName(list.schemas, usual))
      list.default_schema = list.schemas[*found];
  }
  return list;
}

}  // namespace lakefeed::db::odbc
