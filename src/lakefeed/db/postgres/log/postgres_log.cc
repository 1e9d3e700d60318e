#include "lakefeed/db/postgres/log/postgres_log.h"

#include <algorithm>
#include <future>
#include <mutex>
#include <utility>

#include "lakefeed/core/random.h"
#include "lakefeed/db/postgres/log/derivation.h"
#include "lakefeed/db/postgres/log/publication.h"
#include "lakefeed/db/postgres/log/replication.h"
#include "lakefeed/db/postgres/log/slots.h"
#include "lakefeed/db/postgres/log/transactions.h"
#include "lakefeed/db/postgres/parameters.h"
#include "lakefeed/db/postgres/snapshot.h"

namespace lakefeed::db::postgres {
namespace {

constexpr int kBinaryOutputSince = 140'000;
constexpr int kNoticesAttachedPartitionsSince = 150'000;
constexpr std::chrono::milliseconds kShortestTimeout(900);

using Connecting = std::future<Result<std::unique_ptr<Connection>>>;

struct Reading {
  std::unique_ptr<ReplicationStream> stream;
  TransactionReader transactions;
};

class PostgresLog : public ChangeLog {
 public:
  PostgresLog(StringMap parameters, std::unique_ptr<Connection> connection, Connecting replication,
              std::string slot, const Cancellation& stop)
      : parameters_(std::move(parameters)),
        connection_(std::move(connection)),
        first_replication_(std::move(replication)),
        slot_(std::move(slot)),
        stop_(stop) {}

  Status Enrol(std::span<const LoggedTablePtr> tables) override {
    ARROW_RETURN_NOT_OK(CheckServerCanLog(*connection_, stop_));
    ARROW_ASSIGN_OR_RAISE(const bool created, publication().Include(tables));
    made_publication_ |= created;
    return Status::OK();
  }

  Result<Names> OtherTables(std::span<const LoggedTablePtr> tables) override {
    return publication().OtherTables(tables);
  }

  Result<SlotState> Inspect(std::span<const LoggedTablePtr> tables) override {
    ARROW_ASSIGN_OR_RAISE(const auto slot,
                          (reading_ ? FindSlot : FindIdleSlot)(*connection_, slot_, stop_));
    SlotState state;
    if (slot && !slot->broken) state = {slot->confirmed, slot->confirmed + slot->lag_bytes};
    ARROW_ASSIGN_OR_RAISE(state.coverage, publication().Coverage(tables));
    return state;
  }

  // Only a new slot gives a snapshot with an exact position, so beside a sound one we make a
  // temporary one.
  Result<LogSnapshot> TakeSnapshot() override {
    reading_.reset();
    ARROW_ASSIGN_OR_RAISE(const auto slot, FindIdleSlot(*connection_, slot_, stop_));
    ARROW_ASSIGN_OR_RAISE(exporter_, Replication());
    if (slot && slot->broken) ARROW_RETURN_NOT_OK(DropSlot(*connection_, stop_));
    const bool temporary = slot && !slot->broken;
    const std::string name = temporary ? fmt::format("lakefeed_{:016x}", RandomWord()) : slot_;
    const auto created = exporter_->Command(
        fmt::format("CREATE_REPLICATION_SLOT {} {}LOGICAL pgoutput EXPORT_SNAPSHOT", Quote(name),
                    temporary ? "TEMPORARY " : ""),
        stop_);
    if (created.status().message().find("replication slots are in use") != std::string::npos) {
      return Fail(ErrorKind::kUsage,
                  "the server has no replication slot free; raise max_replication_slots, or remove "
                  "one that is not needed");
    }
    // An interrupted command may have succeeded all the same.
    made_slot_ |= !slot && (created.ok() || IsKind(created.status(), ErrorKind::kCancelled));
    ARROW_RETURN_NOT_OK(created.status());
    if (temporary) temporary_slot_ = name;
    return LogSnapshot{created->Text(0, 2), ParsePosition(created->View(0, 1))};
  }

  // Dropping the slot, rather than leaving that to the end of the session, frees it at once.
  void ReleaseSnapshot() override {
    if (const std::string name = std::exchange(temporary_slot_, ""); !name.empty())
      std::ignore = exporter_->Command("DROP_REPLICATION_SLOT " + Quote(name), stop_);
    exporter_.reset();
  }

  // The stream ends at what is flushed, which may not cover an asynchronous commit. Committing an
  // empty message, which no table's reader is sent, flushes it.
  Result<int64_t> End() override {
    ARROW_ASSIGN_OR_RAISE(const Rows now, Query(R"(
        SELECT pg_current_wal_insert_lsn() - '0/0', pg_current_wal_flush_lsn() - '0/0',
               current_setting('wal_block_size'))"));
    const int64_t end = WithoutPageHeader(now.Integer(0, 0), now.Integer(0, 2));
    if (now.Integer(0, 1) >= end) return end;
    const Status flushed = connection_->Execute(
        "SET TRANSACTION READ WRITE; SET LOCAL synchronous_commit = local;"
        "SELECT pg_catalog.pg_logical_emit_message(true, 'lakefeed', '')",
        stop_);
    if (IsKind(flushed, ErrorKind::kUsage)) return now.Integer(0, 1);
    ARROW_RETURN_NOT_OK(flushed);
    return end;
  }

  Status Read(std::span<LogReader> readers, const LogLimits& limits) override {
    ARROW_RETURN_NOT_OK(DropStreamIfTimedOut());
    const int64_t from = std::ranges::min(readers, {}, &LogReader::position).position;
    const bool binary =
        connection_->server_version() >= kBinaryOutputSince &&
        std::ranges::all_of(readers, [](const LogReader& reader) {
          return !reader.lenient && As<PublishedTable>(*reader.table).CanReadBinary();
        });
    if (!reading_ || reading_->transactions.position() > from || binary != binary_ ||
        from >= restart_at_) {
      ARROW_RETURN_NOT_OK(StartReading(from, binary));
      restart_at_ = RestartPosition(readers, from);
    }
    LogLimits own = limits;
    own.position = std::min(limits.position.value_or(INT64_MAX), restart_at_);
    const Status status =
        reading_->transactions.Read(readers, own, [&] { return reading_->stream->Next(stop_); });
    if (!status.ok()) reading_.reset();
    return status;
  }

  void Pause() override { reading_.reset(); }

  Result<ChangeBatch> Complete(const LoggedTable& logged, ChangeBatch batch) override {
    const auto& table = As<PublishedTable>(logged);
    if (table.derivation.sql.empty()) return batch;
    const std::scoped_lock lock(completing_);
    // As in a scan, a filter means what it does in the role's own zone.
    ARROW_RETURN_NOT_OK(connection_->Execute(table.request.filter.empty()
                                                 ? "BEGIN READ ONLY; SET LOCAL TimeZone = 'UTC'"
                                                 : "BEGIN READ ONLY",
                                             stop_));
    Result<ChangeBatch> completed = Derive(*connection_, table, std::move(batch), stop_);
    ARROW_RETURN_NOT_OK(completed.status() & connection_->Reset(stop_));
    return completed;
  }

  Status Acknowledge(int64_t position) override {
    ARROW_RETURN_NOT_OK(DropStreamIfTimedOut());
    const bool was_reading = reading_ != nullptr;
    if (!was_reading) {
      ARROW_ASSIGN_OR_RAISE(const auto slot, FindSlot(*connection_, slot_, stop_));
      if (!slot || slot->confirmed >= position) return Status::OK();
      ARROW_RETURN_NOT_OK(StartReading(position, binary_));
    }
    const Status status = reading_->stream->Acknowledge(position);
    if (!status.ok() || !was_reading) reading_.reset();
    return status;
  }

  Result<bool> Dismiss(const std::string& table, std::chrono::seconds patience) override {
    return publication().Exclude(table, patience);
  }

  Result<std::string> NameOf(const std::string& table) override {
    const auto subject = FindSubject(*connection_, {.table = table}, stop_);
    if (IsKind(subject.status(), ErrorKind::kUsage)) return std::string();
    ARROW_RETURN_NOT_OK(subject.status());
    return subject->name;
  }

  Result<std::string> Label() override { return publication().Comment(); }
  Status SetLabel(const std::string& label) override { return publication().SetComment(label); }

  Result<bool> Remove() override {
    reading_.reset();
    ARROW_ASSIGN_OR_RAISE(const auto slot, FindIdleSlot(*connection_, slot_, stop_));
    if (slot) ARROW_RETURN_NOT_OK(DropSlot(*connection_, stop_));
    ARROW_ASSIGN_OR_RAISE(const bool published, publication().Drop());
    return published || slot;
  }

  // This also runs after Ctrl-C, which may have left the usual connection in mid-statement.
  Status Undo() override {
    reading_.reset();
    exporter_.reset();
    if (!made_slot_ && !made_publication_) return Status::OK();
    const Cancellation never;
    ARROW_ASSIGN_OR_RAISE(const auto connection, OpenSession(parameters_, never));
    if (made_slot_) {
      ARROW_ASSIGN_OR_RAISE(const auto slot, FindIdleSlot(*connection, slot_, never));
      if (slot) ARROW_RETURN_NOT_OK(DropSlot(*connection, never));
    }
    return made_publication_ ? Publication(*connection, slot_, never).Drop().status()
                             : Status::OK();
  }

 private:
  Publication publication() { return {*connection_, slot_, stop_}; }

  Result<std::unique_ptr<Connection>> Replication() {
    return first_replication_.valid() ? first_replication_.get()
                                      : OpenReplication(parameters_, stop_);
  }

  Result<Rows> Query(const std::string& sql) { return connection_->Query(sql, {}, stop_); }

  Status DropSlot(Connection& connection, const Cancellation& stop) const {
    const Status status =
        connection.Query("SELECT pg_catalog.pg_drop_replication_slot($1)", {slot_}, stop).status();
    if (!IsKind(status, ErrorKind::kUsage)) return status;
    return Fail(ErrorKind::kUsage, "{}; dropping a slot needs ALTER ROLE ... REPLICATION",
                status.message().substr(0, status.message().find("; ")));
  }

  // An older server that has passed over a table's change keeps doing so after that table becomes a
  // partition. So a partitioned table needs a stream that began no earlier than its own position.
  int64_t RestartPosition(std::span<const LogReader> readers, int64_t from) const {
    int64_t position = INT64_MAX;
    if (connection_->server_version() >= kNoticesAttachedPartitionsSince) return position;
    for (const LogReader& reader : readers) {
      if (As<PublishedTable>(*reader.table).partitioned && reader.position > from)
        position = std::min(position, reader.position);
    }
    return position;
  }

  Status DropStream() {
    reading_.reset();
    return FindIdleSlot(*connection_, slot_, stop_).status();
  }

  // Nothing answers the server while a commit is written. Finding that out in mid-read would
  // count as a failure.
  Status DropStreamIfTimedOut() {
    if (!reading_ || reading_->stream->silence() < kShortestTimeout) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(
        const Rows setting,
        Query("SELECT setting FROM pg_catalog.pg_settings WHERE name = 'wal_sender_timeout'"));
    const std::chrono::milliseconds timeout(setting.Integer(0, 0));
    const bool late = timeout.count() > 0 && reading_->stream->silence() > timeout * 3 / 4;
    return late ? DropStream() : Status::OK();
  }

  // The server would quietly start later if the slot has moved on. Once it is ours, it cannot move.
  Status StartReading(int64_t from, bool binary) {
    if (reading_) ARROW_RETURN_NOT_OK(DropStream());
    ARROW_ASSIGN_OR_RAISE(auto replication, Replication());
    auto stream = ReplicationStream::Start(std::move(replication), slot_, from, binary, stop_);
    ARROW_ASSIGN_OR_RAISE(const auto slot, FindSlot(*connection_, slot_, stop_));
    if (!slot || slot->broken || slot->confirmed > from || (!stream.ok() && slot->user_pid != 0)) {
      return Fail(ErrorKind::kInterrupted, "something else used or changed the slot {}; run again",
                  slot_);
    }
    ARROW_RETURN_NOT_OK(stream.status());
    reading_ = std::make_unique<Reading>(Reading{std::move(*stream), TransactionReader(from)});
    binary_ = binary;
    return Status::OK();
  }

  StringMap parameters_;
  std::unique_ptr<Connection> connection_;
  std::mutex completing_;
  Connecting first_replication_;
  std::string slot_;
  const Cancellation& stop_;
  std::unique_ptr<Connection> exporter_;
  std::string temporary_slot_;
  std::unique_ptr<Reading> reading_;
  bool binary_ = false;
  int64_t restart_at_ = INT64_MAX;
  bool made_slot_ = false;
  bool made_publication_ = false;
};

}  // namespace

Result<std::unique_ptr<ChangeLog>> OpenLog(const std::string& locator, const std::string& slot,
                                           const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(StringMap parameters, ParseParameters(locator));
  // Keepalives do not probe while our reports go unanswered.
  parameters.try_emplace("tcp_user_timeout", "120000");
  // Logging in is much of a small run's time, so the two connections do it at once.
  Connecting replication =
      std::async(std::launch::async, OpenReplication, parameters, std::cref(cancellation));
  ARROW_ASSIGN_OR_RAISE(auto connection, OpenSession(parameters, cancellation));
  return std::make_unique<PostgresLog>(std::move(parameters), std::move(connection),
                                       std::move(replication), slot, cancellation);
}

}  // namespace lakefeed::db::postgres
