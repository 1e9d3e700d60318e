#include "lakefeed/db/postgres/log/replication.h"

#include <algorithm>
#include <charconv>
#include <thread>
#include <utility>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/calendar.h"

namespace lakefeed::db::postgres {
namespace {

constexpr std::chrono::seconds kReportEvery(1);
constexpr std::chrono::seconds kLongestGoodbye(2);
constexpr std::chrono::milliseconds kWait(20);
// The server sends each change by itself, and waking a reader for each would slow it down.
constexpr std::chrono::microseconds kGather(500);
constexpr int64_t kWorthReadingBytes = 8 * kKiB;

}  // namespace

Result<std::unique_ptr<Connection>> OpenSession(const StringMap& parameters,
                                                const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(auto connection, Connection::Open(parameters, stop));
  std::string script =
      "SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0; SET jit = off;"
      "SET lock_timeout = 0; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres';"
      "SET extra_float_digits = 3; SET bytea_output = 'hex';";
  if (connection->server_version() >= 140'000) script += "SET idle_session_timeout = 0;";
  if (connection->server_version() >= 170'000) script += "SET transaction_timeout = 0;";
  if (connection->Setting("server_encoding") == "SQL_ASCII") {
    script += "SET client_encoding = 'SQL_ASCII';";
  }
  ARROW_RETURN_NOT_OK(connection->Execute(script, stop));
  return connection;
}

Result<std::unique_ptr<Connection>> OpenReplication(StringMap parameters,
                                                    const Cancellation& stop) {
  parameters["replication"] = "database";
  auto connection = OpenSession(parameters, stop);
  const std::string& message = connection.status().message();
  if (message.find("max_wal_senders") != std::string::npos) {
    return Fail(ErrorKind::kUnavailable,
                "the server has no replication connection to spare; raise max_wal_senders");
  }
  if (!IsKind(connection.status(), ErrorKind::kUsage)) return connection;
  return Fail(ErrorKind::kUsage,
              "{}; --detect log needs ALTER ROLE ... REPLICATION, and a connection that does not "
              "go through a pooler",
              message.substr(0, message.rfind("; ")));
}

int64_t ParsePosition(std::string_view text) {
  const auto hex = [](std::string_view digits) {
    int64_t value = 0;
    std::from_chars(std::to_address(digits.begin()), std::to_address(digits.end()), value, 16);
    return value;
  };
  return (hex(text) << 32) | hex(text.substr(text.find('/') + 1));
}

std::string FormatPosition(int64_t position) {
  return fmt::format("{:X}/{:X}", position >> 32, position & UINT32_MAX);
}

Result<std::unique_ptr<ReplicationStream>> ReplicationStream::Start(
    std::unique_ptr<Connection> connection, const std::string& slot, int64_t position, bool binary,
    const Cancellation& stop) {
  ARROW_RETURN_NOT_OK(connection->Execute("SET TimeZone = 'UTC'", stop));
  ARROW_RETURN_NOT_OK(connection->StartCopyBoth(
      fmt::format(
          "START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names {}{})",
          Quote(slot), FormatPosition(position), Quote(Quote(slot), '\''),
          binary ? ", binary 'true'" : ""),
      stop));
  return std::make_unique<ReplicationStream>(std::move(connection));
}

ReplicationStream::~ReplicationStream() { connection_->EndCopyBoth(kLongestGoodbye); }

Result<StreamMessage> ReplicationStream::Next(const Cancellation& stop) {
  const Result<std::string_view> buffered = connection_->BufferedCopyMessage(stop);
  // Whatever ended the stream, such as a dropped publication, a new look at the slot may mend it.
  if (!buffered.ok()) {
    ARROW_RETURN_NOT_OK(stop.Check());
    return MakeError(ErrorKind::kInterrupted, buffered.status().message());
  }
  const std::string_view data = *buffered;
  if (data.empty()) {
    const int64_t bytes = std::exchange(bytes_since_wait_, 0);
    if (bytes > 0 && bytes < kWorthReadingBytes) std::this_thread::sleep_for(kGather);
    if (silence() > kReportEvery) ARROW_RETURN_NOT_OK(Report(0, true));
    ARROW_RETURN_NOT_OK(stop.Check());
    ARROW_RETURN_NOT_OK(connection_->ReceiveFor(kWait));
    return StreamMessage();
  }
  ARROW_ASSIGN_OR_RAISE(const StreamMessage message, ParseStreamMessage(data));
  if (message.body.empty()) {
    received_ = std::max(received_, message.sent_position);
    ARROW_RETURN_NOT_OK(Report(0, false));
  } else {
    bytes_since_wait_ += std::ssize(data);
  }
  return message;
}

// A server that is shutting down waits until all it has sent is flushed or, if the last report
// names no flushed position, merely received. So that is how each report but this one is made.
Status ReplicationStream::Acknowledge(int64_t position) {
  ARROW_RETURN_NOT_OK(Report(position, false));
  return Report(0, false);
}

Status ReplicationStream::Report(int64_t flushed, bool wants_reply) {
  std::string report = "r";
  for (const int64_t word : {received_, flushed, flushed, NowMicros() - kEpochGapMicros})
    PutBigEndian(report, word);
  report += wants_reply ? '\1' : '\0';
  reported_at_ = Clock::now();
  return connection_->SendCopyMessage(report);
}

}  // namespace lakefeed::db::postgres
