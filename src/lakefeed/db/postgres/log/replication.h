#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "lakefeed/db/postgres/connection.h"
#include "lakefeed/db/postgres/log/messages.h"

// "Streaming Replication Protocol" in PostgreSQL's manual.
namespace lakefeed::db::postgres {

/// A connection of our own, in which values print as they do in a scan and no time limit applies.
Result<std::unique_ptr<Connection>> OpenSession(const StringMap& parameters,
                                                const Cancellation& stop);

/// The same, for replication commands. An error names the right or setting that is missing.
Result<std::unique_ptr<Connection>> OpenReplication(StringMap parameters, const Cancellation& stop);

/// "16/B374D848" as a number, and back.
int64_t ParsePosition(std::string_view text);
std::string FormatPosition(int64_t position);

/// pgoutput's messages for one slot and the publication of the same name.
class ReplicationStream {
 public:
  using Clock = std::chrono::steady_clock;

  /// `connection` is from OpenReplication.
  static Result<std::unique_ptr<ReplicationStream>> Start(std::unique_ptr<Connection> connection,
                                                          const std::string& slot, int64_t position,
                                                          bool binary, const Cancellation& stop);
  explicit ReplicationStream(std::unique_ptr<Connection> connection)
      : connection_(std::move(connection)) {}
  /// Waits briefly for the server to take note of acknowledgements and to free the slot.
  ~ReplicationStream();
  ReplicationStream(const ReplicationStream&) = delete;
  ReplicationStream& operator=(const ReplicationStream&) = delete;

  /// Waits only for a moment, and keeps the connection alive. A body is valid until the next call.
  Result<StreamMessage> Next(const Cancellation& stop);

  Status Acknowledge(int64_t position);

  /// How long the server has not heard from us.
  Clock::duration silence() const { return Clock::now() - reported_at_; }

 private:
  Status Report(int64_t flushed, bool wants_reply);

  std::unique_ptr<Connection> connection_;
  int64_t received_ = 0;
  int64_t bytes_since_wait_ = 0;
  Clock::time_point reported_at_ = Clock::now();
};

}  // namespace lakefeed::db::postgres
