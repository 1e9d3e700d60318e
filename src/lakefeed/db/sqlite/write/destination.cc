#include "lakefeed/db/sqlite/write/destination.h"

#include <algorithm>
#include <filesystem>

#include "lakefeed/db/sink/type_name.h"
#include "lakefeed/db/sqlite/sqlite_source.h"
#include "lakefeed/db/sqlite/write/writer.h"

namespace lakefeed::db::sqlite {
namespace {

using arrow::Type;
using sink::Columns;
using sink::StoredColumn;
using sink::StoredTable;

constexpr const char* kMain = "main";
constexpr const char* kOwners = "__lakefeed_schemas";

// These names also tell a reader, such as our own, what the values are.
std::string TypeFor(const arrow::DataType& type) {
  if (arrow::is_integer(type.id())) return "INTEGER";
  if (arrow::is_floating(type.id())) return "REAL";
  switch (type.id()) {
    case Type::BOOL:
      return "BOOLEAN";
    case Type::DECIMAL128: {
      const auto& decimal = As<arrow::Decimal128Type>(type);
      if (decimal.precision() > kDigitsOfReal) return "TEXT";
      return fmt::format("DECIMAL({},{})", decimal.precision(), decimal.scale());
    }
    case Type::DATE32:
      return "DATE";
    case Type::TIMESTAMP:
      return "TIMESTAMP";
    case Type::BINARY:
      return "BLOB";
    default:
      return "TEXT";
  }
}

class SqliteDestination : public sink::Destination {
 public:
  SqliteDestination(Database database, const Cancellation& stop)
      : Destination(Engine::kSqlite, stop), database_(std::move(database)) {}

  Result<sink::Rows> Query(const std::string& sql, const Names& parameters) override {
    auto rows = database_.Query(sql, parameters);
    ARROW_RETURN_NOT_OK(stop().Check());
    return rows;
  }

  Status DefineShared(const std::string& sql) override { return Execute(sql); }

  Result<TableName> Locate(const TableName& table) override {
    if (!table.schema.empty() && Lower(table.schema) != kMain) asked_ = table;
    return TableName{kMain, table.name};
  }

  Result<bool> TryLock(const TableName& /*table*/) override {
    ARROW_RETURN_NOT_OK(Execute("PRAGMA foreign_keys = OFF"));
    ARROW_RETURN_NOT_OK(Execute("BEGIN IMMEDIATE"));
    return true;
  }

  Result<bool> HasSchema(const std::string& /*schema*/) override { return true; }

  Result<std::optional<StoredTable>> Describe(const TableName& table) override {
    ARROW_ASSIGN_OR_RAISE(const std::string kind, KindOfObject(table.name));
    if (kind.empty()) return std::nullopt;
    if (kind != "table") return sink::NotATable(table, kind == "view" ? "a view" : "an index");
    if (table.name == asked_.name) ARROW_RETURN_NOT_OK(CheckOwner());
    // ANY converts nothing in a strict table, and is numeric in others.
    ARROW_ASSIGN_OR_RAISE(const sink::Rows rows, Query(R"(
        SELECT name,
               iif(upper(type) = 'ANY' AND
                   (SELECT strict FROM pragma_table_list(?1) WHERE schema = 'main'), 'BLOB', type),
               dflt_value, hidden > 1, pk > 0,
               pk AND upper(type) = 'INTEGER' AND max(pk) OVER () = 1
        FROM pragma_table_xinfo(?1, 'main') WHERE hidden <> 1 ORDER BY cid)",
                                                       {table.name}));
    StoredTable stored;
    for (const Names& row : rows) {
      ARROW_ASSIGN_OR_RAISE(const std::string collation, CollationOf(table.name, row[0]));
      stored.columns.push_back({.name = row[0],
                                .sql_type = row[1],
                                .collation = " COLLATE " + Name(collation),
                                .default_sql = DefaultValue(row[2]),
                                .is_generated = row[3] == "1",
                                .is_identity = row[5] == "1",
                                .is_loose = Lower(collation) != "binary"});
      if (row[4] == "1") stored.primary_key.push_back(row[0]);
    }
    return stored;
  }

  StoredColumn NewColumn(const SinkColumn& column, const SinkPlan& plan) const override {
    if (plan.source_engine != Engine::kSqlite || column.source_type.empty() ||
        Lower(column.source_type) == "any") {
      return {.sql_type = TypeFor(*column.type)};
    }
    // A declaration may be any text.
    const bool is_plain = sink::CheckTypeShape({.sql_type = column.source_type}).ok();
    return {.sql_type = is_plain ? column.source_type : Name(column.source_type)};
  }

  Status Measure(Columns& columns) override {
    for (StoredColumn& column : columns) {
      column.holds = {.family = sink::Family::kAnything, .holds_null = !column.is_identity};
      column.type_id = AffinityOf(column.sql_type);
    }
    return Status::OK();
  }

  Result<std::string> CreateStage(const std::string& name, const Columns& columns,
                                  const Columns& /*key*/) override {
    Columns staged = columns;
    for (StoredColumn& column : staged)
      column.sql_type = std::array{"BLOB", "TEXT", "NUMERIC", "REAL"}[AffinityOf(column.sql_type)];
    ARROW_RETURN_NOT_OK(
        Execute(fmt::format("CREATE TEMP TABLE {} ({})", name, Definitions(staged))));
    return name;
  }

  Status FinishStage(const std::string& stage, const Columns& key) override {
    return Execute(fmt::format("CREATE INDEX temp.{0}_key ON {0} ({1})", stage, List(key)));
  }

  // While a source reads the same file, changed pages could not leave memory.
  Result<bool> CanFillNow(const TableName& /*table*/, const SinkPlan& plan,
                          bool /*exists*/) override {
    if (plan.source_engine != Engine::kSqlite) return true;
    ARROW_ASSIGN_OR_RAISE(const sink::Rows mode, Query("PRAGMA main.journal_mode", {}));
    return mode[0][0] == "wal";
  }

  std::unique_ptr<sink::RowWriter> OpenWriter(const std::string& table, Columns columns) override {
    std::string target = fmt::format("{} ({})", table, List(columns));
    return MakeWriter(database_, std::move(target), std::move(columns), stop());
  }

  std::string Exact(const StoredColumn& /*column*/, const std::string& value) const override {
    return value + " COLLATE BINARY";
  }

  std::string Differs(const StoredColumn& column, const std::string& a,
                      const std::string& b) const override {
    return fmt::format("{} IS NOT {}", Exact(column, a), b);
  }

  std::string BindTime(const StoredColumn& column, int64_t micros, const TypePtr& type,
                       Names& parameters) const override {
    if (type->id() != Type::TIMESTAMP)
      return Destination::BindTime(column, micros, type, parameters);
    return Bind(TimestampText(micros, !IsWallClock(*type)), parameters);
  }

  Status Commit(Context& /*context*/) override {
    if (!asked_.name.empty()) {
      ARROW_RETURN_NOT_OK(Execute(fmt::format(
          "CREATE TABLE IF NOT EXISTS {} (name TEXT COLLATE NOCASE PRIMARY KEY, destination TEXT)",
          kOwners)));
      ARROW_RETURN_NOT_OK(Query(fmt::format("INSERT OR REPLACE INTO {} VALUES (?, ?)", kOwners),
                                {asked_.name, Table(asked_)}));
    }
    return database_.Query("COMMIT").status();
  }

 private:
  /// Empty if there is none.
  Result<std::string> KindOfObject(const std::string& name) {
    ARROW_ASSIGN_OR_RAISE(const sink::Rows found,
                          Query("SELECT type FROM main.sqlite_master WHERE name = ? COLLATE NOCASE "
                                "AND type <> 'trigger'",
                                {name}));
    return found.empty() ? "" : found[0][0];
  }

  Status CheckOwner() {
    ARROW_ASSIGN_OR_RAISE(const std::string kind, KindOfObject(kOwners));
    if (kind.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(
        const sink::Rows owner,
        Query(fmt::format("SELECT destination FROM {} WHERE name = ?", kOwners), {asked_.name}));
    if (owner.empty() || owner[0][0] == Table(asked_)) return Status::OK();
    return Fail(ErrorKind::kUsage,
                "SQLite has no schemas, so {} would be the same table as {}; give it another "
                "name, as with table_prefix, or leave the schema out if they are meant to be one",
                Table(asked_), owner[0][0]);
  }

  /// A definition may give text in double quotes or none, which a statement may not.
  static std::string DefaultValue(const std::string& sql) {
    const Names constants = {"null",         "true",         "false",
                             "current_date", "current_time", "current_timestamp"};
    const bool is_word = !sql.empty() && !IsDigit(sql[0]) && std::ranges::all_of(sql, IsWordByte);
    if (is_word && !Contains(constants, Lower(sql))) return Quote(sql, '\'');
    if (!sql.starts_with('"') || !sql.ends_with('"')) return sql.empty() ? "" : "(" + sql + ")";
    return Quote(ReplaceAll(sql.substr(1, sql.size() - 2), "\"\"", "\""), '\'');
  }

  Result<std::string> CollationOf(const std::string& table, const std::string& column) const {
    ARROW_ASSIGN_OR_RAISE(const Statement any, database_.Prepare("SELECT 1"));
    const char* collation = nullptr;
    sqlite3_table_column_metadata(sqlite3_db_handle(any.get()), kMain, table.c_str(),
                                  column.c_str(), nullptr, &collation, nullptr, nullptr, nullptr);
    return collation != nullptr ? collation : "BINARY";
  }

  Database database_;
  TableName asked_;  ///< If it was asked for with a schema.
};

}  // namespace

Result<sink::DestinationPtr> OpenDestination(const std::string& locator, const SinkOptions& options,
                                             const Cancellation& stop) {
  const auto existing = FindFile(locator);
  std::string path = locator.substr(std::min(locator.find("://"), locator.size() - 3) + 3);
  if (path.starts_with('/')) path.erase(0, 1);
  if (existing.ok()) {
    path = existing->string();
  } else if (Contains(path, '?')) {
    return Fail(ErrorKind::kUsage, "a sqlite:/// URL takes no options; leave out all from the '?'");
  } else if (path.empty() || path == ":memory:") {
    return Fail(ErrorKind::kUsage,
                "the target names no SQLite file; write sqlite:///relative.db or "
                "sqlite:////absolute.db");
  } else {
    std::error_code ignored;
    path = options.dry_run ? ":memory:" : std::filesystem::absolute(path, ignored).string();
  }
  const bool only_reads = options.dry_run && existing.ok();
  ARROW_ASSIGN_OR_RAISE(
      Database database,
      Database::Open(path, only_reads ? Database::Access::kRead : Database::Access::kCreate, stop));
  ARROW_RETURN_NOT_OK(About(path, database.Query("PRAGMA cache_size = -16384").status()));
  return std::make_unique<SqliteDestination>(std::move(database), stop);
}

}  // namespace lakefeed::db::sqlite
