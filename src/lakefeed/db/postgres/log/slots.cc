#include "lakefeed/db/postgres/log/slots.h"

#include <utility>

#include "lakefeed/core/budget.h"
#include "lakefeed/db/postgres/log/replication.h"

namespace lakefeed::db::postgres {
namespace {

constexpr std::chrono::seconds kLongestWait(3);
constexpr std::chrono::milliseconds kRetryEvery(10);

/// All slots if `name` is empty.
Result<std::vector<Slot>> ListSlots(Connection& connection, const std::string& name,
                                    const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const Rows rows, connection.Query(R"(
      SELECT slot_name, plugin = 'pgoutput' AND database = current_database(),
             wal_status = 'lost' OR restart_lsn IS NULL
               OR to_jsonb(s) ->> 'invalidation_reason' IS NOT NULL,
             active_pid, confirmed_flush_lsn - '0/0',
             greatest(now.lsn - confirmed_flush_lsn, 0), greatest(now.lsn - restart_lsn, 0)
      FROM pg_catalog.pg_replication_slots s,
           (SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
                        ELSE pg_current_wal_lsn() END) AS now(lsn)
      WHERE $1 IN ('', slot_name::text) ORDER BY 1)",
                                                          {name}, stop));
  std::vector<Slot> slots;
  slots.reserve(rows.size());
  for (int row = 0; row < rows.size(); ++row) {
    slots.push_back({rows.Text(row, 0), rows.Flag(row, 1), rows.Flag(row, 2), rows.Integer(row, 3),
                     rows.Integer(row, 4), rows.Integer(row, 5), rows.Integer(row, 6)});
  }
  return slots;
}

Result<Names> Obstacles(Connection& connection, const StringMap& parameters,
                        const Cancellation& stop) {
  Names obstacles;
  for (const Status& status :
       {CheckServerCanLog(connection, stop), OpenReplication(parameters, stop).status()}) {
    if (!status.ok()) obstacles.push_back(UserMessage(status));
  }
  ARROW_ASSIGN_OR_RAISE(const Rows rows, connection.Query(R"(
      SELECT count(*) < current_setting('max_replication_slots')::int,
             has_database_privilege(current_database(), 'CREATE')
      FROM pg_catalog.pg_replication_slots)",
                                                          {}, stop));
  if (!rows.Flag(0, 0)) obstacles.emplace_back("no slot is free; raise max_replication_slots");
  if (!rows.Flag(0, 1)) obstacles.emplace_back("a new publication needs CREATE on the database");
  return obstacles;
}

}  // namespace

Result<std::optional<Slot>> FindSlot(Connection& connection, const std::string& name,
                                     const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Slot> slots, ListSlots(connection, name, stop));
  if (slots.empty()) return std::nullopt;
  if (slots[0].is_ours) return std::move(slots[0]);
  return Fail(ErrorKind::kUsage,
              "the slot {} belongs to another database or kind of replication; give another --slot",
              name);
}

Result<std::optional<Slot>> FindIdleSlot(Connection& connection, const std::string& name,
                                         const Cancellation& stop) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(std::optional<Slot> slot, FindSlot(connection, name, stop));
    if (!slot || slot->user_pid == 0) return slot;
    if (std::chrono::steady_clock::now() > deadline) {
      return Fail(ErrorKind::kUnavailable,
                  "the slot {} is being read through the server's process {}; stop that reader, or "
                  "run again when it has finished",
                  name, slot->user_pid);
    }
    ARROW_RETURN_NOT_OK(stop.Sleep(kRetryEvery));
  }
}

Status CheckServerCanLog(Connection& connection, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(
      const Rows rows,
      connection.Query("SELECT current_setting('wal_level'), pg_is_in_recovery()", {}, stop));
  if (rows.Flag(0, 1)) {
    return Fail(ErrorKind::kUsage, "--detect log cannot read a replica; connect to the primary");
  }
  if (rows.View(0, 0) == "logical") return Status::OK();
  return Fail(ErrorKind::kUsage,
              "--detect log needs wal_level = logical, and the server has {}; set it and restart "
              "the server",
              rows.View(0, 0));
}

Result<Json> DescribeSlots(Connection& connection, const StringMap& parameters,
                           const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const Names obstacles, Obstacles(connection, parameters, stop));
  ARROW_ASSIGN_OR_RAISE(const std::vector<Slot> slots, ListSlots(connection, "", stop));
  Json report = {
      {"log", obstacles.empty() ? "ready for --detect log" : Join(obstacles, ". Also, ")},
      {"slots", Json::array()}};
  for (const Slot& slot : slots) {
    if (!slot.is_ours) continue;
    const char* state = slot.user_pid != 0 ? "active" : "idle";
    report["slots"].push_back({{"name", slot.name},
                               {"state", slot.broken ? "lost" : state},
                               {"lag_bytes", slot.lag_bytes},
                               {"retained_bytes", slot.retained_bytes}});
  }
  return report;
}

}  // namespace lakefeed::db::postgres
