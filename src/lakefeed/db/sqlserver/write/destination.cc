#include "lakefeed/db/sqlserver/write/destination.h"

#include "lakefeed/db/sink/type_name.h"
#include "lakefeed/db/sqlserver/login.h"
#include "lakefeed/db/sqlserver/settings.h"
#include "lakefeed/db/sqlserver/types.h"
#include "lakefeed/db/sqlserver/write/columns.h"
#include "lakefeed/db/sqlserver/write/writer.h"

namespace lakefeed::db::sqlserver {
namespace {

using sink::Columns;
using sink::Family;
using sink::StoredColumn;
using sink::StoredTable;

class SqlServerDestination : public sink::Destination {
 public:
  SqlServerDestination(StringMap settings, Borrowed<odbc::Connection> connection,
                       const Cancellation& stop)
      : Destination(Engine::kSqlServer, stop),
        settings_(std::move(settings)),
        connection_(std::move(connection)) {}

  SqlServerDestination(const SqlServerDestination&) = delete;
  SqlServerDestination& operator=(const SqlServerDestination&) = delete;

  // The option outlasts a rollback, and would pass to the connection's next user.
  ~SqlServerDestination() override {
    std::ignore = CatchExceptions([&] { return EndIdentity(TimeLimit(kPoolPatience).stop()); });
  }

  Result<sink::Rows> Query(const std::string& sql, const Names& parameters) override {
    const auto rows = connection_->Run({sql, parameters}, stop());
    ARROW_RETURN_NOT_OK(sink::Reworded(rows.status()));
    sink::Rows texts;
    for (const auto& row : rows->values) {
      Names& cells = texts.emplace_back();
      for (const auto& cell : row) cells.push_back(cell.value_or(""));
    }
    return texts;
  }

  Status DefineShared(const std::string& sql) override {
    const auto other = Connect(settings_, stop());
    return sink::Reworded(other.ok() ? (*other)->Run({sql}, stop()).status() : other.status());
  }

  Result<TableName> Locate(const TableName& table) override {
    if (!table.schema.empty()) return table;
    ARROW_ASSIGN_OR_RAISE(const sink::Rows schema, Query("SELECT SCHEMA_NAME()", {}));
    return TableName{schema.at(0)[0], table.name};
  }

  Result<bool> TryLock(const TableName& table) override {
    if (!std::exchange(in_transaction_, true)) ARROW_RETURN_NOT_OK(Execute("BEGIN TRANSACTION"));
    const uint64_t hash = sink::TableHash({FoldCase(table.schema), FoldCase(table.name)});
    ARROW_ASSIGN_OR_RAISE(
        const int64_t outcome,
        Number(
            fmt::format("DECLARE @outcome int; EXEC @outcome = sp_getapplock N'lakefeed {:016x}', "
                        "'Exclusive', 'Transaction', 0; SELECT @outcome",
                        hash)));
    return outcome >= 0;
  }

  Result<bool> HasSchema(const std::string& schema) override {
    ARROW_ASSIGN_OR_RAISE(const int64_t id, Number("SELECT SCHEMA_ID(?)", {schema}));
    return id != 0;
  }

  // By its id, since a scan of the catalog would wait for tables that others are creating.
  Result<std::optional<StoredTable>> Describe(const TableName& table) override {
    ARROW_ASSIGN_OR_RAISE(const int64_t id, Number("SELECT OBJECT_ID(?)", {Table(table)}));
    if (id == 0) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(
        const sink::Rows kind,
        Query(fmt::format("SELECT type FROM sys.objects WHERE object_id = {}", id), {}));
    const std::string_view type = kind.empty() ? "" : Strip(kind[0][0]);
    if (type != "U") return sink::NotATable(table, type == "V" ? "a view" : "not a table");
    StoredTable stored;
    ARROW_RETURN_NOT_OK(AddColumns(id, stored));
    ARROW_ASSIGN_OR_RAISE(const sink::Rows key, Query(fmt::format(R"(
        SELECT c.name FROM sys.indexes i
        JOIN sys.index_columns k ON k.object_id = i.object_id AND k.index_id = i.index_id
        JOIN sys.columns c ON c.object_id = k.object_id AND c.column_id = k.column_id
        WHERE i.object_id = {} AND i.is_primary_key = 1 AND k.key_ordinal > 0)",
                                                                  id),
                                                      {}));
    for (const Names& part : key) stored.primary_key.push_back(part[0]);
    return stored;
  }

  Result<bool> IsReferenced(const TableName& table) override {
    ARROW_ASSIGN_OR_RAISE(const int64_t keys,
                          Number("SELECT COUNT(*) FROM sys.foreign_keys WITH (NOLOCK) WHERE "
                                 "referenced_object_id = OBJECT_ID(?)",
                                 {Table(table)}));
    return keys > 0;
  }

  StoredColumn NewColumn(const SinkColumn& column, const SinkPlan& plan) const override {
    return NewColumnFor(column, plan);
  }

  Status Measure(Columns& columns) override {
    for (StoredColumn& column : columns) column.holds = CapacityOf(column.sql_type);
    return Status::OK();
  }

  // Its text would otherwise have the collation of tempdb.
  Result<std::string> CreateStage(const std::string& name, const Columns& columns,
                                  const Columns& /*key*/) override {
    Columns staged = columns;
    for (StoredColumn& column : staged) {
      if (column.holds.family == Family::kText && column.collation.empty() &&
          !Contains(sink::ParseTypeName(column.sql_type).words, "collate")) {
        column.collation = " COLLATE DATABASE_DEFAULT";
      }
    }
    ARROW_RETURN_NOT_OK(Execute(fmt::format("CREATE TABLE #{} ({})", name, Definitions(staged))));
    stages_.push_back("#" + name);
    return stages_.back();
  }

  // A source on this server may read the table, and would wait for our locks.
  Result<bool> CanFillNow(const TableName& /*table*/, const SinkPlan& plan, bool exists) override {
    return !exists || plan.source_engine != Engine::kSqlServer;
  }

  // A column cannot go before its default.
  Status Alter(const TableName& table, const Columns& added, const Columns& dropped) override {
    for (const StoredColumn& column : dropped) {
      if (column.default_sql.empty()) continue;
      ARROW_ASSIGN_OR_RAISE(const sink::Rows defaults, Query(R"(
          SELECT d.name FROM sys.columns c
          JOIN sys.default_constraints d ON d.object_id = c.default_object_id
          WHERE c.object_id = OBJECT_ID(?) AND c.name = ?)",
                                                             {Table(table), column.name}));
      for (const Names& row : defaults) {
        ARROW_RETURN_NOT_OK(
            Execute(fmt::format("ALTER TABLE {} DROP CONSTRAINT {}", Table(table), Name(row[0]))));
      }
    }
    return Destination::Alter(table, added, dropped);
  }

  Status AllowIdentity(const TableName& table, const StoredColumn& /*column*/) override {
    numbered_ = Table(table);
    return Execute("SET IDENTITY_INSERT " + numbered_ + " ON");
  }

  std::unique_ptr<sink::RowWriter> OpenWriter(const std::string& table, Columns columns) override {
    return MakeWriter(*this, table, std::move(columns));
  }

  std::string Exact(const StoredColumn& column, const std::string& value) const override {
    if (column.holds.family != Family::kText) return value;
    return fmt::format("CAST(CAST({} AS nvarchar(max)) AS varbinary(max))", value);
  }

  // Bytes compare as if zeros followed them, and instants without their offsets.
  std::string Differs(const StoredColumn& column, const std::string& a,
                      const std::string& b) const override {
    const std::string base = sink::ParseTypeName(column.sql_type).base();
    if (base == "xml" || base == "json" || base == "image" || base.starts_with("geo") ||
        (base == "sql_variant" && !column.is_key)) {
      return "1 = 1";
    }
    const auto form = [&](const std::string& value) {
      const bool has_offset = base == "datetimeoffset" && !column.is_key;
      return has_offset ? "CAST(" + value + " AS nvarchar(40))" : Exact(column, value);
    };
    return fmt::format("{} <> {} OR COALESCE(DATALENGTH({}), -1) <> COALESCE(DATALENGTH({}), -1)",
                       form(a), form(b), a, b);
  }

  // Text would be read by the session's language, and with too few digits.
  std::string BindTime(const StoredColumn& column, int64_t micros, const TypePtr& type,
                       Names& parameters) const override {
    const std::string text = Destination::BindTime(column, micros, type, parameters);
    return column.holds.family == Family::kText ? text : "CAST(" + text + " AS datetime2(7))";
  }

  Status Commit(Context& /*context*/) override {
    ARROW_RETURN_NOT_OK(sink::Reworded(EndIdentity(stop())));
    for (const std::string& stage : stages_) ARROW_RETURN_NOT_OK(Execute("DROP TABLE " + stage));
    return sink::CommitOutcome(connection_->Run({"COMMIT"}, Cancellation()).status());
  }

 private:
  Status EndIdentity(const Cancellation& stop) {
    if (numbered_.empty()) return Status::OK();
    return connection_->Run({"SET IDENTITY_INSERT " + std::exchange(numbered_, "") + " OFF"}, stop)
        .status();
  }

  Status AddColumns(int64_t id, StoredTable& stored) {
    const auto rows = connection_->Run({fmt::format(R"(
        SELECT name, COALESCE(TYPE_NAME(system_type_id), TYPE_NAME(user_type_id)) AS type,
               max_length, precision, scale, collation_name, default_object_id, is_identity,
               is_computed, generated_always_type, is_hidden
        FROM sys.columns WHERE object_id = {} ORDER BY column_id)",
                                                    id)},
                                       stop());
    ARROW_RETURN_NOT_OK(sink::Reworded(rows.status()));
    for (size_t row = 0; row < rows->size(); ++row) {
      const auto number = [&](const char* name) {
        return static_cast<int>(rows->Integer(row, name));
      };
      if (number("is_hidden") != 0) continue;
      const std::string type = SqlType({.name = rows->Text(row, "type"),
                                        .max_bytes = number("max_length"),
                                        .precision = number("precision"),
                                        .scale = number("scale")})
                                   .Describe("")
                                   .source_type;
      const Family family = CapacityOf(type).family;
      const std::string collation =
          family == Family::kText ? rows->Text(row, "collation_name") : "";
      stored.columns.push_back({.name = rows->Text(row, "name"),
                                .sql_type = type,
                                .collation = collation.empty() ? "" : " COLLATE " + collation,
                                .default_sql = number("default_object_id") != 0 ? "DEFAULT" : "",
                                .is_generated = number("is_computed") != 0 ||
                                                number("generated_always_type") != 0 ||
                                                type == "rowversion",
                                .is_identity = number("is_identity") != 0,
                                .is_immutable = number("is_identity") != 0,
                                .is_loose = family == Family::kText || family == Family::kBinary});
    }
    return Status::OK();
  }

  StringMap settings_;
  Borrowed<odbc::Connection> connection_;
  bool in_transaction_ = false;
  Names stages_;
  std::string numbered_;  ///< The table whose IDENTITY_INSERT is on.
};

}  // namespace

Result<sink::DestinationPtr> OpenDestination(const std::string& locator, const SinkOptions& options,
                                             const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const StringMap settings, ParseSettings(locator));
  ARROW_ASSIGN_OR_RAISE(auto connection, Borrow(settings, options.pool, stop));
  return std::make_unique<SqlServerDestination>(settings, std::move(connection), stop);
}

}  // namespace lakefeed::db::sqlserver
