#include "lakefeed/db/mysql/write/destination.h"

#include "lakefeed/db/mysql/write/columns.h"
#include "lakefeed/db/mysql/write/writer.h"
#include "lakefeed/db/sink/type_name.h"

namespace lakefeed::db::mysql {
namespace {

using sink::Columns;
using sink::Family;
using sink::StoredColumn;
using sink::StoredTable;

constexpr std::chrono::seconds kUndoPatience(30);
constexpr int kIndexedPrefix = 40;

bool Mentions(const std::string& text, std::string_view word) {
  return Lower(text).find(word) != std::string::npos;
}

bool IsLong(const StoredColumn& column) {
  const std::string base = sink::ParseTypeName(column.sql_type).base();
  return base.ends_with("text") || base.ends_with("blob");
}

// A definition commits at once. So a new table is filled under another name, and columns are added
// only when all rows are staged, and dropped only after the commit.
class MysqlDestination : public sink::Destination {
 public:
  MysqlDestination(Settings settings, Borrowed<Connection> connection, const Cancellation& stop)
      : Destination(Engine::kMysql, stop),
        settings_(std::move(settings)),
        connection_(std::move(connection)) {}

  MysqlDestination(const MysqlDestination&) = delete;
  MysqlDestination& operator=(const MysqlDestination&) = delete;

  ~MysqlDestination() override {
    if (!undo_.empty()) std::ignore = CatchExceptions([&] { return Undo(); });
  }

  Status Begin() {
    ARROW_RETURN_NOT_OK(
        Execute("SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION,"
                "NO_BACKSLASH_ESCAPES', sql_notes = 1, sql_safe_updates = 0, autocommit = 0, "
                "innodb_lock_wait_timeout = 120, max_sort_length = 16384"));
    ARROW_ASSIGN_OR_RAISE(
        const Rows facts,
        Query("SELECT DATABASE(), @@max_allowed_packet, @@lower_case_table_names > 0, "
              "@@log_bin AND @@binlog_format = 'STATEMENT'",
              {}));
    default_schema_ = facts[0][0];
    max_packet_bytes_ = ParseNumber<size_t>(facts[0][1]).value_or(kMiB);
    ignores_case_ = facts[0][2] == "1";
    // It locks no gaps between rows, but a log of statements forbids it.
    if (facts[0][3] == "1") return Status::OK();
    return Execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
  }

  Result<Rows> Query(const std::string& sql, const Names& /*parameters*/) override {
    return RunStrictly(*connection_, sql, stop());
  }

  std::string Bind(const std::string& text, Names& /*parameters*/) const override {
    return connection_->Literal(text);
  }

  Status DefineShared(const std::string& sql) override {
    const auto other = Connection::Open(settings_, stop());
    const char* options = sql.starts_with("CREATE TABLE") ? " ENGINE = InnoDB" : "";
    return sink::Reworded(other.ok() ? (*other)->Execute(sql + options, stop()) : other.status());
  }

  Result<TableName> Locate(const TableName& table) override {
    const std::string schema = table.schema.empty() ? default_schema_ : table.schema;
    if (ignores_case_) return TableName{FoldCase(schema), FoldCase(table.name)};
    return TableName{schema, table.name};
  }

  Result<bool> TryLock(const TableName& table) override {
    home_ = table;
    ARROW_ASSIGN_OR_RAISE(const int64_t locked, Number(LockStatement(0)));
    return locked == 1;
  }

  Result<bool> HasSchema(const std::string& schema) override {
    ARROW_ASSIGN_OR_RAISE(
        const Rows found,
        Query("SELECT SCHEMA_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = " +
                  connection_->Literal(schema),
              {}));
    return std::ranges::any_of(found,
                               [&](const Names& row) { return ignores_case_ || row[0] == schema; });
  }

  Result<std::optional<StoredTable>> Describe(const TableName& table) override {
    const std::string where =
        fmt::format("WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {}",
                    connection_->Literal(table.schema), connection_->Literal(table.name));
    ARROW_ASSIGN_OR_RAISE(
        const Rows found,
        Query("SELECT TABLE_TYPE, ENGINE, (SELECT TRANSACTIONS FROM information_schema.ENGINES e "
              "WHERE e.ENGINE = t.ENGINE) FROM information_schema.TABLES t " +
                  where,
              {}));
    if (found.empty()) return std::nullopt;
    if (Mentions(found[0][0], "view")) return sink::NotATable(table, "a view");
    if (found[0][2] != "YES") {
      return Fail(ErrorKind::kUsage,
                  "{} uses {}, which has no transactions, so a failed run would leave it half "
                  "written; run: ALTER TABLE {} ENGINE = InnoDB",
                  table.name, found[0][1], Table(table));
    }
    StoredTable stored;
    ARROW_RETURN_NOT_OK(AddColumns(where, stored));
    return stored;
  }

  Result<bool> IsReferenced(const TableName& table) override {
    ARROW_ASSIGN_OR_RAISE(
        const int64_t keys,
        Number(fmt::format("SELECT COUNT(*) FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE "
                           "UNIQUE_CONSTRAINT_SCHEMA = {} AND REFERENCED_TABLE_NAME = {}",
                           connection_->Literal(table.schema), connection_->Literal(table.name))));
    return keys > 0;
  }

  StoredColumn NewColumn(const SinkColumn& column, const SinkPlan& plan) const override {
    return NewColumnFor(column, plan, connection_->is_mariadb());
  }

  Status Measure(Columns& columns) override {
    for (StoredColumn& column : columns) {
      column.holds = CapacityOf(column.sql_type);
      // The server would put in a number, or MariaDB the time.
      column.holds.holds_null =
          !column.is_identity && (column.is_nullable || !column.sql_type.starts_with("timestamp"));
      // The server groups long values by their beginning.
      if (column.is_key && IsLong(column)) column.holds.max_length = kMaxKeyBytes;
    }
    return Status::OK();
  }

  Result<TableName> Create(const TableName& table, const Columns& columns,
                           const Columns& key) override {
    const TableName work{table.schema, fmt::format("__lakefeed_{:016x}", sink::TableHash(table))};
    // A run that was killed may have left it.
    const std::string drop = "DROP TABLE IF EXISTS " + Table(work);
    ARROW_RETURN_NOT_OK(Execute(drop));
    undo_.push_back(drop);
    ARROW_RETURN_NOT_OK(Execute(fmt::format(
        "CREATE TABLE {} ({}{}) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4", Table(work),
        Definitions(columns), key.empty() ? "" : ", PRIMARY KEY (" + List(key) + ")")));
    rename_ = fmt::format("RENAME TABLE {} TO {}", Table(work), Table(table));
    return work;
  }

  // Its index is part of its definition, since adding one would commit.
  Result<std::string> CreateStage(const std::string& name, const Columns& columns,
                                  const Columns& key) override {
    Names parts;
    for (const StoredColumn& column : key) {
      parts.push_back(Name(column.name) +
                      (IsLong(column) ? fmt::format("({})", kIndexedPrefix) : ""));
    }
    const std::string stage = Table({home_.schema, name});
    ARROW_RETURN_NOT_OK(Execute(fmt::format(
        "CREATE TEMPORARY TABLE {} ({}{}) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4", stage,
        Definitions(columns), key.empty() ? "" : ", KEY (" + Join(parts) + ")")));
    return stage;
  }

  Result<bool> CanFillNow(const TableName& /*table*/, const SinkPlan& /*plan*/,
                          bool /*exists*/) override {
    return true;
  }

  Status Alter(const TableName& table, const Columns& added, const Columns& dropped) override {
    Names changes;
    Names reversals;
    Names drops;
    for (const StoredColumn& column : added) {
      changes.push_back("ADD " + Declared(column) + " NULL");
      reversals.push_back("DROP COLUMN " + Name(column.name));
    }
    for (const StoredColumn& column : dropped) {
      drops.push_back("DROP COLUMN " + Name(column.name));
      if (column.is_nullable || !column.default_sql.empty() || column.is_identity ||
          column.is_generated)
        continue;
      changes.push_back("MODIFY " + Declared(column) + " NULL");
      reversals.push_back("MODIFY " + Declared(column) + " NOT NULL");
    }
    const std::string alter = "ALTER TABLE " + Table(table) + " ";
    if (!drops.empty()) drop_columns_ = alter + Join(drops);
    if (changes.empty()) return Status::OK();
    ARROW_RETURN_NOT_OK(Execute(alter + Join(changes)));
    undo_.push_back(alter + Join(reversals));
    return Status::OK();
  }

  std::unique_ptr<sink::RowWriter> OpenWriter(const std::string& table, Columns columns) override {
    const std::string target = fmt::format("{} ({})", table, List(columns));
    return MakeWriter(*connection_, target, std::move(columns), max_packet_bytes_, stop());
  }

  std::string Exact(const StoredColumn& column, const std::string& value) const override {
    const Family family = column.holds.family;
    const bool is_text = family == Family::kText || family == Family::kParsed;
    return is_text ? "CAST(" + value + " AS BINARY)" : value;
  }

  std::string Differs(const StoredColumn& column, const std::string& a,
                      const std::string& b) const override {
    return fmt::format("NOT ({} <=> {})", Exact(column, a), Exact(column, b));
  }

  Status Commit(Context& context) override {
    const Cancellation never;
    const Status committed = sink::CommitOutcome(connection_->Execute("COMMIT", never));
    // Columns that may now hold rows must stay.
    if (committed.ok() || IsKind(committed, ErrorKind::kCommitUnknown)) undo_.clear();
    ARROW_RETURN_NOT_OK(committed);
    if (!rename_.empty()) return sink::CommitOutcome(connection_->Execute(rename_, never));
    if (drop_columns_.empty()) return Status::OK();
    if (const Status dropped = Execute(drop_columns_); !dropped.ok()) {
      context.Notice(fmt::format("{} has its rows, but its extra columns could not be dropped: {}",
                                 home_.name, UserMessage(dropped)));
    }
    return Status::OK();
  }

 private:
  std::string LockStatement(int seconds) const {
    return fmt::format("SELECT GET_LOCK('lakefeed {:016x}', {})", sink::TableHash(home_), seconds);
  }

  std::string Declared(const StoredColumn& column) const {
    return Name(column.name) + " " + column.sql_type + column.collation;
  }

  Status AddColumns(const std::string& where, StoredTable& stored) {
    ARROW_ASSIGN_OR_RAISE(
        const Rows rows,
        Query("SELECT COLUMN_NAME, COLUMN_TYPE, COLLATION_NAME, COALESCE(COLUMN_DEFAULT, 'NULL'), "
              "IS_NULLABLE, GENERATION_EXPRESSION, EXTRA, COLUMN_KEY FROM "
              "information_schema.COLUMNS " +
                  where + " ORDER BY ORDINAL_POSITION",
              {}));
    for (const Names& row : rows) {
      stored.columns.push_back({.name = row[0],
                                .sql_type = row[1],
                                .collation = row[2].empty() ? "" : " COLLATE " + Name(row[2]),
                                .default_sql = row[3] == "NULL" ? "" : "DEFAULT",
                                .is_nullable = row[4] == "YES",
                                .is_generated = !row[5].empty(),
                                .is_identity = Mentions(row[6], "auto_increment"),
                                .is_loose = !row[2].empty() && !row[2].ends_with("nopad_bin") &&
                                            !row[2].ends_with("0900_bin")});
      if (row[7] == "PRI") stored.primary_key.push_back(row[0]);
    }
    return Status::OK();
  }

  Status Undo() {
    const TimeLimit limit(kUndoPatience);
    // A time-out cuts the connection, and the lock goes with it. Columns are then left, since
    // another run may have filled them meanwhile.
    if (!connection_->Execute("ROLLBACK", limit.stop()).ok()) {
      if (rename_.empty()) return Status::OK();
      connection_.reset();
      ARROW_ASSIGN_OR_RAISE(connection_, Connection::Borrow(settings_, nullptr, limit.stop()));
      ARROW_ASSIGN_OR_RAISE(const Rows locked, connection_->Query(LockStatement(5), limit.stop()));
      if (locked != Rows{{"1"}}) return Status::OK();
    }
    for (const std::string& sql : undo_)
      ARROW_RETURN_NOT_OK(connection_->Execute(sql, limit.stop()));
    return Status::OK();
  }

  Settings settings_;
  Borrowed<Connection> connection_;
  std::string default_schema_;
  size_t max_packet_bytes_ = 0;
  bool ignores_case_ = false;
  TableName home_;
  Names undo_;
  std::string rename_;
  std::string drop_columns_;
};

}  // namespace

Result<sink::DestinationPtr> OpenDestination(const std::string& locator, const SinkOptions& options,
                                             const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const Settings settings, ParseSettings(locator));
  ARROW_ASSIGN_OR_RAISE(auto connection, Connection::Borrow(settings, options.pool, stop));
  auto destination = std::make_unique<MysqlDestination>(settings, std::move(connection), stop);
  ARROW_RETURN_NOT_OK(destination->Begin());
  return destination;
}

}  // namespace lakefeed::db::mysql
