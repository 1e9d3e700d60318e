#include "lakefeed/db/postgres/snapshot_holder.h"

#include <utility>

namespace lakefeed::db::postgres {
namespace {

using Clock = std::chrono::steady_clock;

// A pooler that has no server connection left keeps us waiting for those of our own tables.
constexpr std::chrono::seconds kExportPatience(5);

// A commit is in the log a little before it is seen, so the position itself counts only if no
// transaction that has written is open after it was read.
Result<int64_t> PositionCovered(Connection& connection, const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(const Rows log, connection.Query(R"(
      SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
                  ELSE pg_current_wal_insert_lsn() END - '0/0', current_setting('wal_block_size'))",
                                                         {}, stop));
  ARROW_ASSIGN_OR_RAISE(
      const Rows writers,
      connection.Query("SELECT FROM pg_catalog.pg_locks WHERE locktype = 'transactionid' LIMIT 1",
                       {}, stop));
  return WithoutPageHeader(log.Integer(0, 0), log.Integer(0, 1)) - writers.size();
}

}  // namespace

SnapshotHolder::SnapshotHolder(StringMap parameters, std::chrono::milliseconds age)
    : parameters_(std::move(parameters)),
      age_(age),
      timer_([this](const std::stop_token& closing) { ReleaseAtAge(closing); }) {}

Result<HeldSnapshot> SnapshotHolder::Get(const Cancellation& stop) {
  const std::scoped_lock lock(mutex_);
  if (held_ && Clock::now() < expiry_) return *held_;
  Release();
  Result<HeldSnapshot> exported = Export(stop);
  if (!exported.ok()) connection_.reset();
  if (!exported.ok()) ARROW_RETURN_NOT_OK(stop.Check());
  if (IsKind(exported.status(), ErrorKind::kCancelled))
    exported = Fail(ErrorKind::kUnavailable, "the server had no connection free to hold it");
  held_ = exported;
  expiry_ = Clock::now() + age_;
  changed_.notify_all();
  return exported;
}

Result<HeldSnapshot> SnapshotHolder::Export(const Cancellation& stop) {
  if (!connection_ || !connection_->Ping(TimeLimit(kExportPatience, &stop).stop()).ok()) {
    connection_.reset();
    ARROW_ASSIGN_OR_RAISE(connection_, Connection::Open(parameters_, stop));
  }
  const TimeLimit limit(kExportPatience, &stop);
  HeldSnapshot held;
  ARROW_ASSIGN_OR_RAISE(held.covers, PositionCovered(*connection_, limit.stop()));
  ARROW_ASSIGN_OR_RAISE(
      held.snapshot, BeginSnapshot(*connection_, {}, [] { return std::string(); }, limit.stop()));
  ARROW_ASSIGN_OR_RAISE(
      const Rows exported,
      connection_->Query("SELECT pg_catalog.pg_export_snapshot()", {}, limit.stop()));
  held.id = exported.Text(0, 0);
  return held;
}

void SnapshotHolder::Discard(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  if (held_ && held_->ok() && (*held_)->id == id) Release();
}

void SnapshotHolder::Avoid(const std::string& subject) {
  const std::scoped_lock lock(mutex_);
  avoided_.insert(subject);
}

bool SnapshotHolder::Avoids(const std::string& subject) {
  const std::scoped_lock lock(mutex_);
  return avoided_.contains(subject);
}

void SnapshotHolder::Release() {
  held_.reset();
  avoided_.clear();
  if (connection_ && !connection_->Reset(TimeLimit(kPoolPatience).stop()).ok()) connection_.reset();
}

void SnapshotHolder::ReleaseAtAge(const std::stop_token& closing) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, closing, [&] { return held_.has_value(); }) &&
         !closing.stop_requested()) {
    const Clock::time_point expiry = expiry_;
    changed_.wait_until(lock, closing, expiry, [] { return false; });
    if (Clock::now() >= expiry_) Release();
  }
}

}  // namespace lakefeed::db::postgres
