#include "lakefeed/db/postgres/snapshot.h"

#include "lakefeed/db/sql.h"

namespace lakefeed::db::postgres {
namespace {

constexpr int kOldestServer = 130'000;
constexpr int kTransactionTimeoutSince = 170'000;

// None of these statements takes the snapshot, so a lock can still come before it. The settings
// fix how values print, lift the role's time limits, and turn hidden rows into an error.
std::string BeginScript(const Connection& connection, std::string_view lock_timeout) {
  return fmt::format(
      "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY; {}"
      "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;"
      "SET LOCAL lock_timeout = '{}'; SET LOCAL row_security = off; SET LOCAL jit = off;"
      "SET LOCAL DateStyle = 'ISO';"
      "SET LOCAL IntervalStyle = 'postgres'; SET LOCAL extra_float_digits = 3;"
      "SET LOCAL bytea_output = 'hex';",
      connection.server_version() >= kTransactionTimeoutSince ? "SET LOCAL transaction_timeout = 0;"
                                                              : "",
      lock_timeout);
}

Status NoSuchTable(Connection& connection, const std::string& table, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const Rows similar, connection.Query(R"(
      SELECT pg_catalog.format('%I.%I', n.nspname, c.relname)
      FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
      WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
        AND lower(c.relname) = lower(btrim(regexp_replace($1, '^.*\.', ''), '"'))
      ORDER BY 1 LIMIT 1)",
                                                             {table}, stop));
  return Fail(ErrorKind::kUsage, "the database has no table or view '{}'; {}", table,
              similar.size() > 0 ? fmt::format("did you mean {}?", similar.View(0, 0))
                                 : "check the name, and give it as SCHEMA.TABLE");
}

}  // namespace

int64_t WithoutPageHeader(int64_t position, int64_t page_bytes) {
  constexpr int64_t kLongHeaderBytes = 40;
  const int64_t offset = position % page_bytes;
  return offset <= kLongHeaderBytes ? position - offset : position;
}

Result<Subject> FindSubject(Connection& connection, const Selector& selector,
                            const Cancellation& stop) {
  if (connection.server_version() < kOldestServer) {
    return Fail(ErrorKind::kUsage, "PostgreSQL {} is too old; lakefeed needs 13 or later",
                connection.Setting("server_version"));
  }
  if (selector.table.empty()) return Subject{.from = Enclose(selector.query) + " AS source"};
  const auto find = [&](std::string_view condition) {
    return connection.Query(fmt::format(R"(
        SELECT pg_catalog.format('%I.%I', n.nspname, c.relname), c.relkind,
               pg_catalog.has_table_privilege(c.oid, 'SELECT')
        FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
        WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND ({}) ORDER BY 1)",
                                        condition),
                            {selector.table}, stop);
  };
  // A name is taken literally first, so that capitals and spaces need no quotes; then as SQL.
  auto found = find(
      "c.relname = $1::text AND pg_catalog.pg_table_is_visible(c.oid) OR "
      "c.relname = substr($1, strpos($1, '.') + 1) AND n.nspname = split_part($1, '.', 1) AND "
      "strpos($1, '.') > 0");
  ARROW_RETURN_NOT_OK(found.status());
  if (found->size() == 0) found = find("c.oid = pg_catalog.to_regclass($1)");
  if (IsKind(found.status(), ErrorKind::kUsage) || (found.ok() && found->size() == 0)) {
    return NoSuchTable(connection, selector.table, stop);
  }
  ARROW_RETURN_NOT_OK(found.status());
  return Subject{found->Text(0, 0), found->Text(0, 0), found->View(0, 1)[0], found->Flag(0, 2)};
}

Result<Snapshot> BeginSnapshot(Connection& connection, const Subject& subject,
                               const std::function<std::string()>& exported,
                               const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const Rows before, connection.Query(R"(
      SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() - '0/0' END,
             has_function_privilege('pg_control_system()', 'EXECUTE')
               AND has_function_privilege('pg_control_checkpoint()', 'EXECUTE'))",
                                                            {}, stop));
  std::string script = BeginScript(connection, subject.is_locked_by_another ? "1ms" : "2min");
  if (subject.wholly_readable && Contains(std::string_view("rpv"), subject.kind)) {
    script += fmt::format("LOCK TABLE {} IN ACCESS SHARE MODE;", subject.name);
  }
  ARROW_RETURN_NOT_OK(connection.Execute(script, stop));
  if (const std::string name = exported(); !name.empty()) {
    ARROW_ASSIGN_OR_RAISE(const std::string id, connection.Literal(name));
    ARROW_RETURN_NOT_OK(connection.Execute("SET TRANSACTION SNAPSHOT " + id, stop));
  }
  const bool control = before.Flag(0, 1);
  ARROW_ASSIGN_OR_RAISE(
      const Rows now,
      connection.Query(
          fmt::format(R"(
      SELECT pg_snapshot_xmin(pg_current_snapshot()), pg_snapshot_xmax(pg_current_snapshot()),
             (extract(epoch FROM clock_timestamp()) * 1000000)::bigint, current_database(),
             CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
                  ELSE pg_current_wal_insert_lsn() END - '0/0',
             current_setting('wal_block_size'), scale(0::money::numeric), {},
             concat_ws(' ', pg_postmaster_start_time(), pg_stat_get_bgwriter_stat_reset_time(),
                       pg_is_in_recovery(), current_setting('lc_monetary'),
                       current_setting('TimeZone'), {}))",
                      control ? "(pg_control_system()).system_identifier" : "'unknown'",
                      control ? "(pg_control_checkpoint()).timeline_id" : "0"),
          {}, stop));
  Snapshot snapshot{.moment = {.clock_micros = now.Integer(0, 2),
                               .lineage = "postgresql-" + now.Text(0, 7),
                               .position = WithoutPageHeader(now.Integer(0, 4), now.Integer(0, 5))},
                    .xids = {now.Integer(0, 0), now.Integer(0, 1)},
                    .database = now.Text(0, 3),
                    .incarnation = now.Text(0, 7) + " " + now.Text(0, 8),
                    .money_scale = static_cast<int>(now.Integer(0, 6))};
  if (!before.IsNull(0, 0)) snapshot.moment.replica_position = before.Integer(0, 0);
  if (subject.from.empty()) return snapshot;
  // Planning locks every table underneath, also those that LOCK TABLE cannot name.
  ARROW_RETURN_NOT_OK(
      connection.Query(fmt::format("SELECT FROM {} LIMIT 0", subject.from), {}, stop));
  if (subject.is_locked_by_another)
    ARROW_RETURN_NOT_OK(connection.Execute("SET LOCAL lock_timeout = '2min'", stop));
  ARROW_RETURN_NOT_OK(CheckTablesMatchSnapshot(connection, stop));
  return snapshot;
}

// Reading pg_class shows a table as the snapshot has it, while the functions show it as it is now.
Status CheckTablesMatchSnapshot(Connection& connection, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const Rows changed, connection.Query(R"(
      SELECT o.identity
      FROM pg_catalog.pg_locks l
      CROSS JOIN pg_catalog.pg_identify_object('pg_catalog.pg_class'::regclass, l.relation, 0) o
      LEFT JOIN pg_catalog.pg_class c ON c.oid = l.relation
      LEFT JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
      WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND l.relation >= 16384
        AND o.type IN ('table', 'materialized view')
        AND (c.oid IS NULL OR o.identity <> pg_catalog.format('%I.%I', n.nspname, c.relname)
             OR c.relfilenode <> coalesce(pg_catalog.pg_relation_filenode(l.relation), 0)))",
                                                             {}, stop));
  if (changed.size() == 0) return Status::OK();
  return Fail(ErrorKind::kInterrupted, "{} was rewritten or replaced as the load began; run again",
              changed.View(0, 0));
}

// A row of the catalog that the snapshot sees has an xmax once it is replaced. One from before the
// snapshot was rolled back.
Status CheckDefinitionsMatchSnapshot(Connection& connection, const XidRange& xids,
                                     const Cancellation& stop) {
  const std::string oldest = std::to_string(static_cast<uint32_t>(xids.oldest_running));
  ARROW_ASSIGN_OR_RAISE(const Rows changed, connection.Query(R"(
      SELECT l.relation::regclass
      FROM pg_catalog.pg_locks l,
           LATERAL (SELECT xmax FROM pg_catalog.pg_attribute WHERE attrelid = l.relation
                    UNION ALL SELECT xmax FROM pg_catalog.pg_inherits WHERE inhparent = l.relation
                   ) AS part(replaced_by)
      WHERE l.pid = pg_backend_pid() AND l.locktype = 'relation' AND l.relation >= 16384
        AND age(replaced_by) <= age($1::xid) LIMIT 1)",
                                                             {oldest}, stop));
  if (changed.size() == 0) return Status::OK();
  return Fail(ErrorKind::kInterrupted, "{} was altered as the load began; run again",
              changed.View(0, 0));
}

Status AllowRawText(Connection& connection, const Cancellation& stop) {
  if (connection.Setting("server_encoding") != "SQL_ASCII") return Status::OK();
  return connection.Execute("SET LOCAL client_encoding = 'SQL_ASCII'", stop);
}

Result<Borrowed<Connection>> JoinSnapshot(const SharedSnapshot& snapshot,
                                          const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(auto connection,
                        Connection::Borrow(snapshot.parameters, snapshot.pool, stop));
  ARROW_ASSIGN_OR_RAISE(const std::string id, connection->Literal(snapshot.id));
  ARROW_RETURN_NOT_OK(connection->Execute(
      BeginScript(*connection, "1ms") +
          fmt::format("SET TRANSACTION SNAPSHOT {}; SELECT FROM {} LIMIT 0", id, snapshot.name),
      stop));
  ARROW_ASSIGN_OR_RAISE(const Rows same, connection->Query("SELECT $1::regclass::oid = $2",
                                                           {snapshot.name, snapshot.oid}, stop));
  if (!same.Flag(0, 0)) return Fail(ErrorKind::kInterrupted, "{} was replaced", snapshot.name);
  ARROW_RETURN_NOT_OK(
      connection->Execute("SET LOCAL lock_timeout = '2min';" + snapshot.settings, stop));
  ARROW_RETURN_NOT_OK(AllowRawText(*connection, stop));
  return connection;
}

}  // namespace lakefeed::db::postgres
