#include "lakefeed/db/postgres/write/destination.h"

#include "lakefeed/db/postgres/parameters.h"
#include "lakefeed/db/postgres/write/columns.h"
#include "lakefeed/db/postgres/write/encoder.h"

namespace lakefeed::db::postgres {
namespace {

using sink::Columns;
using sink::Reworded;
using sink::StoredColumn;
using sink::StoredTable;

constexpr size_t kMessageBytes = 64 * kKiB;
constexpr int kClientCheckSince = 140'000;
// A server on Windows refuses the setting.
constexpr const char* kCheckForClient =
    "DO $$BEGIN SET LOCAL client_connection_check_interval = 1000; "
    "EXCEPTION WHEN invalid_parameter_value THEN NULL; END$$;";
constexpr int kTransactionTimeoutSince = 170'000;
constexpr std::string_view kBinaryHeader("PGCOPY\n\377\r\n\0\0\0\0\0\0\0\0\0", 19);

class CopyWriter : public sink::RowWriter {
 public:
  CopyWriter(Connection& connection, std::string target, Columns columns, bool freezes,
             const Cancellation& stop)
      : connection_(connection),
        target_(std::move(target)),
        columns_(std::move(columns)),
        freezes_(freezes),
        stop_(stop) {}

  Status Write(const arrow::ArrayVector& values) override {
    for (int64_t row = 0; row < values[0]->length();) {
      if (!copying_) ARROW_RETURN_NOT_OK(Start(values));
      if (binary_) {
        ARROW_ASSIGN_OR_RAISE(row, EncodeBinary(columns_, values, row, kMessageBytes, bytes_));
      } else {
        row = EncodeText(columns_, values, row, kMessageBytes, bytes_);
      }
      const auto has_spoken = connection_.WriteCopy(bytes_, stop_);
      ARROW_RETURN_NOT_OK(Reworded(has_spoken.status()));
      bytes_.clear();
      // Only the end of the copy tells whether that was an error.
      if (*has_spoken) ARROW_RETURN_NOT_OK(Finish());
    }
    return Status::OK();
  }

  Status Finish() override {
    if (!std::exchange(copying_, false)) return Status::OK();
    if (binary_) ARROW_RETURN_NOT_OK(Reworded(connection_.WriteCopy("\xFF\xFF", stop_).status()));
    return Reworded(connection_.EndCopyIn(stop_));
  }

 private:
  Status Start(const arrow::ArrayVector& values) {
    binary_ = HasBinaryForm(columns_, values);
    bytes_ = binary_ ? kBinaryHeader : "";
    copying_ = true;
    return Reworded(
        connection_.StartCopyIn(fmt::format("COPY {} FROM STDIN (FORMAT {}, FREEZE {})", target_,
                                            binary_ ? "binary" : "text", freezes_),
                                stop_));
  }

  Connection& connection_;
  std::string target_;
  Columns columns_;
  bool freezes_;
  const Cancellation& stop_;
  bool copying_ = false;
  bool binary_ = false;
  std::string bytes_;
};

class PostgresDestination : public sink::Destination {
 public:
  PostgresDestination(StringMap parameters, Borrowed<Connection> connection,
                      const Cancellation& stop)
      : Destination(Engine::kPostgres, stop),
        parameters_(std::move(parameters)),
        connection_(std::move(connection)) {}

  Status Begin() {
    const int version = connection_->server_version();
    const auto rows = connection_->Command(
        fmt::format(
            "BEGIN ISOLATION LEVEL READ COMMITTED; {}{}SET LOCAL statement_timeout = 0;"
            "SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = '2min';"
            "SET LOCAL row_security = off; SET LOCAL jit = off; SET LOCAL TimeZone = 'UTC';"
            "SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres';"
            "SET LOCAL client_min_messages = error; SET LOCAL array_nulls = on;"
            "SELECT pg_catalog.scale(0::money::numeric)",
            version >= kTransactionTimeoutSince ? "SET LOCAL transaction_timeout = 0;" : "",
            version >= kClientCheckSince ? kCheckForClient : ""),
        stop());
    ARROW_RETURN_NOT_OK(rows.status());
    money_scale_ = static_cast<int>(rows->Integer(0, 0));
    return Status::OK();
  }

  Result<sink::Rows> Query(const std::string& sql, const Names& parameters) override {
    const auto rows = connection_->Query(sql, parameters, stop());
    ARROW_RETURN_NOT_OK(Reworded(rows.status()));
    sink::Rows texts(rows->size());
    for (int row = 0; row < rows->size(); ++row) {
      for (int i = 0; i < PQnfields(rows->get()); ++i) texts[row].push_back(rows->Text(row, i));
    }
    return texts;
  }

  Status DefineShared(const std::string& sql) override {
    const auto other = Connection::Open(parameters_, stop());
    return Reworded(other.ok() ? (*other)->Query(sql, {}, stop()).status() : other.status());
  }

  Result<TableName> Locate(const TableName& table) override {
    if (!table.schema.empty()) return table;
    ARROW_ASSIGN_OR_RAISE(const sink::Rows found, Query(R"(
        SELECT coalesce((SELECT n.nspname FROM pg_catalog.pg_class c
                         JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
                         WHERE c.oid = pg_catalog.to_regclass($1) AND n.nspname <> 'pg_catalog'),
                        pg_catalog.current_schema()))",
                                                        {Name(table.name)}));
    return TableName{found[0][0], table.name};
  }

  Result<bool> TryLock(const TableName& table) override {
    ARROW_ASSIGN_OR_RAISE(const sink::Rows locked,
                          Query("SELECT pg_catalog.pg_try_advisory_xact_lock($1::bigint)",
                                {std::to_string(static_cast<int64_t>(sink::TableHash(table)))}));
    return locked[0][0] == "t";
  }

  Result<bool> HasSchema(const std::string& schema) override {
    ARROW_ASSIGN_OR_RAISE(
        const sink::Rows found,
        Query("SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = $1", {schema}));
    return !found.empty();
  }

  Result<std::optional<StoredTable>> Describe(const TableName& table) override {
    ARROW_ASSIGN_OR_RAISE(const sink::Rows found, Query(R"(
        SELECT c.oid, c.relkind, pg_catalog.has_table_privilege(c.oid, 'TRUNCATE'),
               EXISTS (SELECT FROM pg_catalog.pg_constraint
                       WHERE confrelid = c.oid AND conrelid <> c.oid)
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE n.nspname = $1 AND c.relname = $2)",
                                                        {table.schema, table.name}));
    if (found.empty()) return std::nullopt;
    const Names& facts = found[0];
    if (facts[1] != "r" && facts[1] != "p")
      return sink::NotATable(table, facts[1] == "v" || facts[1] == "m" ? "a view" : "not a table");
    if (facts[3] == "t") {
      referenced_.push_back(table);
    } else if (facts[2] == "t") {
      truncatable_[table] = facts[1] == "r";
    }
    StoredTable stored;
    ARROW_RETURN_NOT_OK(AddColumns(facts[0], stored));
    return stored;
  }

  Result<bool> IsReferenced(const TableName& table) override {
    return Contains(referenced_, table);
  }

  StoredColumn NewColumn(const SinkColumn& column, const SinkPlan& plan) const override {
    return {.sql_type = NewColumnType(column, plan)};
  }

  Status Measure(Columns& columns) override {
    ARROW_RETURN_NOT_OK(Reworded(MeasureColumns(*connection_, columns, money_scale_, stop())));
    if (std::ranges::count(columns, oid::kMoney, &StoredColumn::type_id) == 0) return Status::OK();
    return Execute("SET LOCAL lc_monetary = 'C'");
  }

  // An index is built much faster than it is kept up.
  Result<TableName> Create(const TableName& table, const Columns& columns,
                           const Columns& /*key*/) override {
    fresh_ = Table(table);
    return Destination::Create(table, columns, {});
  }

  Status FinishTable(const TableName& table, const Columns& key) override {
    if (key.empty()) return Status::OK();
    const Status status =
        Execute(fmt::format("ALTER TABLE {} ADD PRIMARY KEY ({})", Table(table), List(key)));
    if (status.message().find("unique index") == std::string::npos) return status;
    return Fail(ErrorKind::kData,
                "{}, since several rows have the same {}; choose another primary_key, or a mode "
                "that goes by key",
                status.message(), List(key));
  }

  Result<std::string> CreateStage(const std::string& name, const Columns& columns,
                                  const Columns& /*key*/) override {
    ARROW_RETURN_NOT_OK(Execute(
        fmt::format("CREATE TEMPORARY TABLE {} ({}) ON COMMIT DROP", name, Definitions(columns))));
    return "pg_temp." + name;
  }

  Status FinishStage(const std::string& stage, const Columns& key) override {
    return Execute(fmt::format("ANALYZE {} ({})", stage, List(key)));
  }

  // Whoever reads the table now may be our own source, which would never let go of it.
  Result<bool> CanFillNow(const TableName& table, const SinkPlan& plan, bool exists) override {
    if (!exists || plan.merging != Merging::kReplaceAll || !truncatable_.contains(table))
      return true;
    // Long enough for autovacuum to give way.
    const Status locked = connection_->Execute(
        "SAVEPOINT attempt; SET LOCAL lock_timeout = '1500ms'; LOCK TABLE " + Table(table), stop());
    if (!IsKind(locked, ErrorKind::kUnavailable)) ARROW_RETURN_NOT_OK(Reworded(locked));
    ARROW_RETURN_NOT_OK(Reworded(
        connection_->Execute(fmt::format("{}RELEASE attempt; SET LOCAL lock_timeout = '2min'",
                                         locked.ok() ? "" : "ROLLBACK TO attempt; "),
                             stop())));
    return locked.ok();
  }

  Status Empty(const TableName& table) override {
    const auto truncatable = truncatable_.find(table);
    if (truncatable == truncatable_.end()) return Destination::Empty(table);
    if (truncatable->second) fresh_ = Table(table);
    return Execute("TRUNCATE " + Table(table));
  }

  Status AllowIdentity(const TableName& table, const StoredColumn& column) override {
    numbered_.emplace_back(Table(table), column.name);
    return Status::OK();
  }

  std::unique_ptr<sink::RowWriter> OpenWriter(const std::string& table, Columns columns) override {
    std::string target = fmt::format("{} ({})", table, List(columns));
    return std::make_unique<CopyWriter>(*connection_, std::move(target), std::move(columns),
                                        table == fresh_, stop());
  }

  std::string Exact(const StoredColumn& column, const std::string& value) const override {
    const bool has_no_equality = column.type_id == oid::kJson;
    return column.is_loose || has_no_equality ? value + "::text COLLATE \"C\"" : value;
  }

  // Compares the stored bytes, which every type has.
  std::string Differs(const StoredColumn& column, const std::string& a,
                      const std::string& b) const override {
    const sink::Family family = column.holds.family;
    if (column.is_key && family == sink::Family::kDecimal) return a + " <> " + b;
    const bool is_plain = family != sink::Family::kParsed && family != sink::Family::kFloat &&
                          family != sink::Family::kDecimal && !column.is_loose;
    return is_plain ? fmt::format("{} IS DISTINCT FROM {}", a, b)
                    : fmt::format("pg_catalog.record_image_ne(ROW({}), ROW({}))", a, b);
  }

  Status Commit(Context& /*context*/) override {
    for (const auto& [table, column] : numbered_)
      ARROW_RETURN_NOT_OK(AdvanceSequence(table, column));
    return sink::CommitOutcome(connection_->Execute("COMMIT", Cancellation()));
  }

 private:
  Status AddColumns(const std::string& table_oid, StoredTable& stored) {
    ARROW_ASSIGN_OR_RAISE(const sink::Rows rows, Query(R"(
        SELECT attname, pg_catalog.format_type(atttypid, atttypmod),
               CASE WHEN attcollation <> typcollation
                    THEN ' COLLATE ' || attcollation::pg_catalog.regcollation END,
               attgenerated <> '', attidentity, atthasdef OR typdefault IS NOT NULL,
               pg_catalog.pg_get_serial_sequence(attrelid::pg_catalog.regclass::text, attname),
               NOT collisdeterministic OR (typcategory = 'S' AND typnamespace <> 11),
               EXISTS (SELECT FROM pg_catalog.pg_constraint
                       WHERE conrelid = attrelid AND contype = 'p' AND attnum = ANY (conkey))
        FROM pg_catalog.pg_attribute JOIN pg_catalog.pg_type t ON t.oid = atttypid
        LEFT JOIN pg_catalog.pg_collation c ON c.oid = attcollation
        WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum)",
                                                       {table_oid}));
    for (const Names& row : rows) {
      stored.columns.push_back({.name = row[0],
                                .sql_type = row[1],
                                .collation = row[2],
                                .default_sql = row[5] == "t" ? "DEFAULT" : "",
                                .is_generated = row[3] == "t",
                                .is_identity = !row[6].empty(),
                                .is_immutable = row[4] == "a",
                                .is_loose = row[7] == "t"});
      if (row[8] == "t") stored.primary_key.push_back(row[0]);
    }
    return Status::OK();
  }

  /// So that the table's own next number is not one that we wrote.
  Status AdvanceSequence(const std::string& table, const std::string& column) {
    return Query(fmt::format(R"(
        SELECT pg_catalog.setval(seqrelid, highest::bigint)
        FROM pg_catalog.pg_sequence, (SELECT max({}) AS highest FROM {}) written
        WHERE CASE WHEN seqrelid = pg_catalog.pg_get_serial_sequence($1, $2)::pg_catalog.regclass
                   THEN CASE WHEN pg_catalog.has_sequence_privilege(seqrelid, 'UPDATE')
                              AND pg_catalog.has_sequence_privilege(seqrelid, 'SELECT, USAGE')
                   THEN seqincrement > 0 AND highest::bigint BETWEEN
                        coalesce(pg_catalog.pg_sequence_last_value(seqrelid), seqstart) AND seqmax
              END END)",
                             Name(column), table),
                 {table, column})
        .status();
  }

  StringMap parameters_;
  Borrowed<Connection> connection_;
  int money_scale_ = 2;
  std::vector<TableName> referenced_;
  std::map<TableName, bool> truncatable_;  ///< With whether COPY can then freeze its rows.
  std::string fresh_;                      ///< The table whose file is of this transaction.
  std::vector<std::pair<std::string, std::string>> numbered_;
};

}  // namespace

Result<sink::DestinationPtr> OpenDestination(const std::string& locator, const SinkOptions& options,
                                             const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const StringMap parameters, ParseParameters(locator));
  ARROW_ASSIGN_OR_RAISE(auto connection, Connection::Borrow(parameters, options.pool, stop));
  auto destination = std::make_unique<PostgresDestination>(parameters, std::move(connection), stop);
  ARROW_RETURN_NOT_OK(destination->Begin());
  return destination;
}

}  // namespace lakefeed::db::postgres
