// The part of Connection that only sinks use.

#include <poll.h>

#include "lakefeed/db/postgres/connection.h"

namespace lakefeed::db::postgres {
namespace {

constexpr int kPollMs = 50;

}  // namespace

Status Connection::StartCopyIn(const std::string& sql, const Cancellation& stop) {
  ARROW_RETURN_NOT_OK(Send(sql, {}, /*binary=*/false));
  ARROW_ASSIGN_OR_RAISE(const Rows reply, NextResult(stop));
  const bool started = PQresultStatus(reply.get()) == PGRES_COPY_IN;
  return started && PQsetnonblocking(connection_, 1) == 0 ? Status::OK() : Lost();
}

Result<bool> Connection::FlushCopy(const Cancellation& stop) {
  bool has_spoken = false;
  for (int unsent = 1; unsent != 0;) {
    ARROW_RETURN_NOT_OK(stop.Check());
    pollfd socket{.fd = PQsocket(connection_), .events = POLLIN | POLLOUT};
    if (socket.fd < 0) return Lost();
    if (poll(&socket, 1, kPollMs) <= 0) continue;
    has_spoken |= (socket.revents & POLLIN) != 0;
    unsent = PQflush(connection_);
    if (unsent < 0 || (has_spoken && PQconsumeInput(connection_) == 0)) return Lost();
  }
  return has_spoken;
}

Result<bool> Connection::WriteCopy(std::string_view bytes, const Cancellation& stop) {
  if (PQputCopyData(connection_, bytes.begin(), static_cast<int>(bytes.size())) != 1) return Lost();
  return FlushCopy(stop);
}

Status Connection::EndCopyIn(const Cancellation& stop) {
  if (PQputCopyEnd(connection_, nullptr) != 1) return Lost();
  ARROW_RETURN_NOT_OK(FlushCopy(stop));
  if (PQsetnonblocking(connection_, 0) != 0) return Lost();
  return LastResult(stop).status();
}

}  // namespace lakefeed::db::postgres
