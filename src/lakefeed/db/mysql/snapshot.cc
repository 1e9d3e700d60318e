#include "lakefeed/db/mysql/snapshot.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace lakefeed::db::mysql {
namespace {

Status TakeSnapshot(Connection& connection, const Subject& subject, const Cancellation& stop) {
  return connection.Execute(fmt::format("SELECT 1 FROM {} LIMIT 1", subject.from), stop);
}

/// How many transactions a set of global ids stands for: MariaDB's "0-1-17,1-2-5" has the last
/// number of each domain, and MySQL's "UUID:1-17:20,UUID:1-5" has ranges.
int64_t CountTransactions(const std::string& ids, bool is_mariadb) {
  int64_t count = 0;
  const std::string list = ReplaceAll(ids, ":", ",");
  for (const auto part : std::views::split(list, ',')) {
    const std::string_view text = Strip(std::string_view(part.begin(), part.end()));
    const size_t dash = text.rfind('-');
    const auto first = is_mariadb ? 1 : ParseNumber<int64_t>(text.substr(0, dash));
    const auto last = ParseNumber<int64_t>(text.substr(dash + 1));
    if (first && last) count += *last - *first + 1;
  }
  return count;
}

// Under a READ lock no write to the table is open, so snapshots taken meanwhile agree on it. With
// autocommit off, InnoDB's own lock also covers cascades and prepared transactions. If we stall,
// the server drops the lock after two seconds, and the unlocking fails.
Status TakeSnapshotsUnderLock(Connection& locker, const Connections& readers,
                              const Subject& subject, const Cancellation& stop) {
  ARROW_RETURN_NOT_OK(
      locker.Execute("SET autocommit = 0, innodb_table_locks = 1, lock_wait_timeout = 1, "
                     "innodb_lock_wait_timeout = 1, wait_timeout = 2",
                     stop));
  ARROW_RETURN_NOT_OK(locker.Execute(fmt::format("LOCK TABLES {} READ", subject.from), stop));
  for (const auto& reader : readers) ARROW_RETURN_NOT_OK(TakeSnapshot(*reader, subject, stop));
  return locker.Execute("UNLOCK TABLES", stop);
}

// In a cluster, or on a replica that shares its primary's storage, changes arrive despite locks.
Result<bool> LocksStopAllWrites(Connection& connection, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(
      const Rows settings,
      connection.Query("SHOW VARIABLES WHERE Variable_name IN ('wsrep_on', 'innodb_read_only', "
                       "'group_replication_group_name', 'tidb_snapshot')",
                       stop));
  return std::ranges::all_of(settings, [](const Names& row) {
    return row[1] == "OFF" || (row[1].empty() && row[0] != "tidb_snapshot");
  });
}

// A change of definition that waits for the first connection would keep this one waiting in turn.
Result<Borrowed<Connection>> OpenReader(const Settings& settings, const std::shared_ptr<Pool>& pool,
                                        const Subject& subject, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(auto reader, Connection::Borrow(settings, pool, stop));
  ARROW_RETURN_NOT_OK(reader->Execute("SET lock_wait_timeout = 1", stop));
  ARROW_RETURN_NOT_OK(HoldDefinition(*reader, subject, stop));
  ARROW_RETURN_NOT_OK(reader->Execute("SET lock_wait_timeout = 120", stop));
  return reader;
}

}  // namespace

Status HoldDefinition(Connection& connection, const Subject& subject, const Cancellation& stop) {
  ARROW_RETURN_NOT_OK(connection.Execute("START TRANSACTION READ ONLY", stop));
  return connection.Execute(fmt::format("SELECT 1 FROM {} LIMIT 0", subject.from), stop);
}

Result<Moment> ReadMoment(Connection& connection, const Subject& subject,
                          const Cancellation& stop) {
  const bool is_mariadb = connection.is_mariadb();
  const std::string sql = fmt::format(
      "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01 00:00:00', UTC_TIMESTAMP(6)), "
      "@@read_only IN (0, 'OFF'), @@global.{}",
      is_mariadb ? "gtid_current_pos" : "gtid_executed");
  ARROW_ASSIGN_OR_RAISE(const Rows before, connection.Query(sql, stop));
  if (!subject.is_derived) ARROW_RETURN_NOT_OK(TakeSnapshot(connection, subject, stop));
  ARROW_ASSIGN_OR_RAISE(const Rows after, connection.Query(sql, stop));
  Moment moment{.clock_micros = ParseNumber<int64_t>(after.at(0)[0]).value_or(0),
                .lineage = is_mariadb ? "mariadb" : "mysql"};
  if (after[0][2].empty()) return moment;
  moment.position = CountTransactions(after[0][2], is_mariadb);
  if (after[0][1] != "1") moment.replica_position = CountTransactions(before.at(0)[2], is_mariadb);
  return moment;
}

Status ShareSnapshot(Connections& connections, int count, const Settings& settings,
                     const std::shared_ptr<Pool>& pool, const Subject& subject,
                     const Cancellation& stop) {
  Connection& first = *connections.front();
  ARROW_ASSIGN_OR_RAISE(const bool provable, LocksStopAllWrites(first, stop));
  Connections readers;
  while (provable && std::ssize(readers) < count) {
    auto reader = OpenReader(settings, pool, subject, stop);
    if (!reader.ok() || (*reader)->server() != first.server()) break;
    readers.push_back(std::move(*reader));
  }
  if (readers.size() < 2) return stop.Check();
  // Locking ends the first connection's transaction, but the readers hold the definition by now.
  const Status shared = TakeSnapshotsUnderLock(first, readers, subject, stop);
  if (!shared.ok()) readers.resize(1);
  connections = std::move(readers);
  if (!IsKind(shared, ErrorKind::kUsage)) return stop.Check();
  return Fail(ErrorKind::kUsage, "{}; grant this user LOCK TABLES, or leave out lock_tables",
              shared.message());
}

}  // namespace lakefeed::db::mysql
