#include "lakefeed/db/mysql/catalog.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "lakefeed/core/secrets.h"
#include "lakefeed/db/mysql/statement.h"
#include "lakefeed/db/sql.h"

namespace lakefeed::db::mysql {
namespace {

using Spelling = std::pair<std::string, std::string>;

/// Takes a name, in backticks or not, and the dot after it.
std::string TakeName(std::string_view& text) {
  std::string name;
  for (bool quoted = false; !text.empty();) {
    const char next = text[0];
    const bool doubled = quoted && text.starts_with("``");
    text.remove_prefix(doubled ? 2 : 1);
    if (next == '.' && !quoted) break;
    if (next == '`' && !doubled) {
      quoted = !quoted;
    } else {
      name += next;
    }
  }
  return name;
}

// A name is taken literally first, so that odd characters need no quotes; then as SQL.
std::vector<Spelling> Spellings(const std::string& database, const std::string& text) {
  std::vector<Spelling> spellings = {{database, text}};
  if (const size_t dot = text.find('.'); dot != std::string::npos)
    spellings.emplace_back(text.substr(0, dot), text.substr(dot + 1));
  std::string_view rest = text;
  const std::string first = TakeName(rest);
  const std::string second = TakeName(rest);
  if (rest.empty())
    spellings.push_back(second.empty() ? Spelling(database, first) : Spelling(first, second));
  return spellings;
}

// With both names as constants, the server opens only that table.
std::string Naming(const Connection& connection, const std::string& database,
                   const std::string& table) {
  return fmt::format("TABLE_SCHEMA = {} AND TABLE_NAME = {}", connection.Literal(database),
                     connection.Literal(table));
}

class Describer {
 public:
  Describer(Connection& connection, const Subject& subject, const Cancellation& stop)
      : connection_(connection), subject_(subject), stop_(stop) {}

  Result<Description> OfQuery(const std::string& query) {
    relation().kind = "query";
    relation().identity = subject_.database + ": " + MaskPasswords(query);
    ARROW_RETURN_NOT_OK(ReadFields("*"));
    // A result tells only the character set that it is sent in.
    Names charsets;
    for (const Field& field : description_.fields)
      charsets.push_back(fmt::format("CHARSET(empty_source.{})", QuoteName(field.name)));
    ARROW_ASSIGN_OR_RAISE(
        const Rows stored,
        connection_.Query(fmt::format("SELECT {} FROM (SELECT 1) AS one_row LEFT JOIN "
                                      "(SELECT * FROM {} LIMIT 0) AS empty_source ON TRUE",
                                      Join(charsets), subject_.from),
                          stop_));
    for (size_t i = 0; i < charsets.size(); ++i) description_.fields[i].charset = stored.at(0)[i];
    return Finish();
  }

  Result<Description> OfTable() {
    relation().identity = subject_.database + "." + subject_.table;
    ARROW_ASSIGN_OR_RAISE(const Rows table, Catalog("TABLE_TYPE, ENGINE, TABLE_ROWS, DATA_LENGTH, "
                                                    "CREATE_TIME",
                                                    "TABLES"));
    // Unlike `*`, this has invisible columns, and only those that the user has rights on.
    ARROW_ASSIGN_OR_RAISE(Rows columns, Catalog("COLUMN_NAME, COLUMN_TYPE, CHARACTER_SET_NAME, "
                                                "GENERATION_EXPRESSION, PRIVILEGES",
                                                "COLUMNS", "ORDER BY ORDINAL_POSITION"));
    std::erase_if(columns,
                  [](const Names& row) { return row[4].find("select") == std::string::npos; });
    if (table.empty() || columns.empty())
      return Fail(ErrorKind::kUsage, "no column can be read; grant this user SELECT on the table");
    const bool is_view = table[0][0].ends_with("VIEW");
    relation().kind = is_view ? "view" : "table";
    relation().estimated_rows = ParseNumber<int64_t>(table[0][2]).value_or(0);
    relation().fingerprint = table[0][4];
    description_.engine = table[0][1];
    description_.bytes = ParseNumber<int64_t>(table[0][3]).value_or(0);
    Names names;
    for (const Names& column : columns) names.push_back(QuoteName(column[0]));
    ARROW_RETURN_NOT_OK(ReadFields(Join(names)));
    for (size_t i = 0; i < columns.size(); ++i) {
      description_.fields[i].type_name = columns[i][1];
      description_.fields[i].charset = columns[i][2];
      relation().fingerprint += " " + columns[i][3];
      if (columns[i][3] == "ROW END") row_end_ = columns[i][0];
    }
    ARROW_RETURN_NOT_OK(is_view ? ReadViewDefinition() : ReadKey());
    return Finish();
  }

 private:
  Relation& relation() { return description_.relation; }

  Result<Rows> Catalog(std::string_view columns, std::string_view view,
                       std::string_view rest = "") {
    return connection_.Query(
        fmt::format("SELECT {} FROM information_schema.{} WHERE {} {}", columns, view,
                    Naming(connection_, subject_.database, subject_.table), rest),
        stop_);
  }

  Status ReadFields(const std::string& list) {
    return connection_.Watched(stop_, [&] {
      const std::string sql = fmt::format("SELECT {} FROM {}", list, subject_.from);
      ARROW_ASSIGN_OR_RAISE(const auto statement, Statement::Prepare(connection_, sql));
      description_.fields = statement->Fields();
      return Status::OK();
    });
  }

  Status ReadViewDefinition() {
    ARROW_ASSIGN_OR_RAISE(const Rows views, Catalog("VIEW_DEFINITION", "VIEWS"));
    for (const Names& view : views) relation().fingerprint += view[0];
    return Status::OK();
  }

  Status ReadKey() {
    ARROW_ASSIGN_OR_RAISE(const Rows parts,
                          Catalog("INDEX_NAME, COLUMN_NAME, NULLABLE", "STATISTICS",
                                  "AND NON_UNIQUE = 0 ORDER BY SEQ_IN_INDEX"));
    std::map<std::string, Names> indexes;
    Names unusable;
    for (const Names& part : parts) {
      const bool readable = std::ranges::count(description_.fields, part[1], &Field::name) > 0;
      // A system-versioned table adds the end of a row's life, which all current rows share.
      if (readable ? part[1] == row_end_ : part[1] == "row_end") continue;
      if (!readable || part[2] == "YES") unusable.push_back(part[0]);
      indexes[part[0]].push_back(part[1]);
    }
    for (const auto& [name, columns] : indexes) {
      if (Contains(unusable, name)) continue;
      Names& key = relation().key;
      if (name == "PRIMARY" || key.empty() || columns.size() < key.size()) key = columns;
      if (name == "PRIMARY") break;
    }
    return Status::OK();
  }

  Description Finish() {
    relation().label = subject_.label;
    for (const Field& field : description_.fields) {
      relation().columns.push_back({.name = field.name,
                                    .source_type = field.type_name,
                                    .type = field.type,
                                    .is_character = field.is_character});
      relation().fingerprint += fmt::format(" {} in {}", field.type_name, field.charset);
    }
    return std::move(description_);
  }

  Connection& connection_;
  const Subject& subject_;
  const Cancellation& stop_;
  Description description_;
  std::string row_end_;
};

}  // namespace

Result<Subject> FindSubject(Connection& connection, const Selector& selector,
                            const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const Rows current, connection.Query("SELECT DATABASE()", stop));
  const std::string& database = current.at(0)[0];
  if (selector.table.empty())
    return Subject{database, "", Enclose(selector.query) + " AS source", "the query"};
  const std::string select =
      "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES WHERE ";
  const std::vector<Spelling> spellings = Spellings(database, selector.table);
  for (const auto& [schema, table] : spellings) {
    if (schema.empty() || table.empty()) continue;
    ARROW_ASSIGN_OR_RAISE(const Rows found,
                          connection.Query(select + Naming(connection, schema, table), stop));
    if (found.empty()) continue;
    const Names& name = found[0];
    return Subject{name[0], name[1], QuoteName(name[0]) + "." + QuoteName(name[1]),
                   name[0] + "." + name[1], name[2].ends_with("VIEW")};
  }
  ARROW_ASSIGN_OR_RAISE(
      const Rows similar,
      connection.Query(fmt::format("{}LOWER(TABLE_NAME) = LOWER({}) LIMIT 1", select,
                                   connection.Literal(spellings.back().second)),
                       stop));
  return Fail(ErrorKind::kUsage, "the database has no table or view '{}'; {}", selector.table,
              similar.empty() ? "give it as DATABASE.TABLE, and grant this user SELECT on it"
                              : fmt::format("did you mean {}.{}?", similar[0][0], similar[0][1]));
}

Result<Description> DescribeSubject(Connection& connection, const Selector& selector,
                                    const Subject& subject, const Cancellation& stop) {
  Describer describer(connection, subject, stop);
  return subject.table.empty() ? describer.OfQuery(selector.query) : describer.OfTable();
}

// The engines of the second kind lock a table for one statement. Nothing tells which engines lie
// under a view or a query, so those claim no more than that.
Isolation IsolationOf(const std::string& engine) {
  if (Contains(Names{"innodb", "rocksdb"}, Lower(engine))) return Isolation::kSnapshot;
  const Names locking = {"",       "myisam", "mrg_myisam", "aria",
                         "memory", "csv",    "archive",    "sequence"};
  return Contains(locking, Lower(engine)) ? Isolation::kPerRow : Isolation::kNone;
}

Result<Json> DescribeAccess(Connection& connection, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const Rows session,
                        connection.Query("SELECT VERSION(), DATABASE(), CURRENT_USER(), "
                                         "@@read_only IN (0, 'OFF'), @@character_set_database",
                                         stop));
  const Names& facts = session.at(0);
  const std::string scope =
      facts[1].empty()
          ? "TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')"
          : "TABLE_SCHEMA = " + connection.Literal(facts[1]);
  ARROW_ASSIGN_OR_RAISE(
      const Rows engines,
      connection.Query("SELECT ENGINE FROM information_schema.TABLES WHERE " + scope, stop));
  ARROW_ASSIGN_OR_RAISE(
      const Rows readable,
      connection.Query("SELECT COUNT(DISTINCT TABLE_SCHEMA, TABLE_NAME) FROM "
                       "information_schema.COLUMNS WHERE PRIVILEGES LIKE '%select%' AND " +
                           scope,
                       stop));
  const int64_t without = std::ranges::count_if(engines, [](const Names& row) {
    return !row[0].empty() && IsolationOf(row[0]) != Isolation::kSnapshot;
  });
  const bool encrypted = mysql_get_ssl_cipher(connection.handle()) != nullptr;
  return Json{
      {"server",
       (connection.is_mariadb() ? "MariaDB " : "MySQL ") + facts[0].substr(0, facts[0].find('-'))},
      {"database", facts[1].empty() ? "none; write tables as DATABASE.TABLE" : facts[1]},
      {"user", facts[2]},
      {"role", facts[3] == "1" ? "primary" : "read-only, so taken for a replica"},
      {"encoding", facts[4]},
      {"connection", encrypted ? "encrypted" : "not encrypted"},
      {"rights",
       fmt::format("can read {} of {} tables and views", readable.at(0)[0], engines.size())},
      {"snapshots", without == 0 ? "every table has them"
                                 : fmt::format("none for {}, whose writers may wait for a load",
                                               Counted(without, "table"))}};
}

Result<TableList> ReadTableList(Connection& connection, const Cancellation& stop) {
  const auto ask = [&](std::string_view select) {
    return connection.Query(
        fmt::format("{} NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')",
                    select),
        stop);
  };
  ARROW_ASSIGN_OR_RAISE(const Rows current, connection.Query("SELECT DATABASE()", stop));
  ARROW_ASSIGN_OR_RAISE(
      const Rows schemas,
      ask("SELECT SCHEMA_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME"));
  ARROW_ASSIGN_OR_RAISE(
      const Rows tables,
      ask("SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE, TABLE_ROWS FROM "
          "information_schema.TABLES WHERE TABLE_TYPE <> 'SEQUENCE' AND TABLE_SCHEMA"));
  // In binary, since names may differ only in their letter case.
  ARROW_ASSIGN_OR_RAISE(
      const Rows granted,
      ask("SELECT DISTINCT CAST(TABLE_SCHEMA AS binary), CAST(TABLE_NAME AS binary) FROM "
          "information_schema.COLUMNS WHERE PRIVILEGES LIKE '%select%' AND TABLE_SCHEMA"));
  const std::set<Names> readable(granted.begin(), granted.end());
  TableList list{.default_schema = current.at(0)[0]};
  for (const Names& schema : schemas) list.schemas.push_back(schema[0]);
  for (const Names& table : tables) {
    list.tables.push_back({.name = {table[0], table[1]},
                           .is_view = table[2].ends_with("VIEW"),
                           .is_readable = readable.contains({table[0], table[1]}),
                           .estimated_rows = ParseNumber<int64_t>(table[3]).value_or(0)});
  }
  return list;
}

}  // namespace lakefeed::db::mysql
