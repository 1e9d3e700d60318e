// The part of Connection that only replication uses.

#include <poll.h>

#include "lakefeed/db/postgres/connection.h"

namespace lakefeed::db::postgres {

Status Connection::StartCopyBoth(const std::string& command, const Cancellation& stop) {
  if (PQsendQuery(connection_, command.c_str()) == 0) return Lost();
  ARROW_ASSIGN_OR_RAISE(const Rows reply, NextResult(stop));
  copying_ = PQresultStatus(reply.get()) == PGRES_COPY_BOTH;
  return copying_ ? Status::OK() : Lost();
}

Result<std::string_view> Connection::BufferedCopyMessage(const Cancellation& stop) {
  char* message = nullptr;
  const int size = PQgetCopyData(connection_, &message, /*async=*/1);
  copy_message_.reset(message);
  if (size >= 0) return std::string_view(message, size);
  copying_ = false;
  if (size == -1) ARROW_RETURN_NOT_OK(NextResult(stop));
  return Fail(ErrorKind::kInterrupted, "PostgreSQL ended the replication stream; run again");
}

Status Connection::SendCopyMessage(std::string_view message) {
  const int sent = PQputCopyData(connection_, message.begin(), static_cast<int>(message.size()));
  return sent == 1 && PQflush(connection_) == 0 ? Status::OK() : Lost();
}

Status Connection::ReceiveFor(std::chrono::milliseconds time) {
  pollfd socket{.fd = PQsocket(connection_), .events = POLLIN};
  if (socket.fd < 0) return Lost();
  if (poll(&socket, 1, static_cast<int>(time.count())) <= 0) return Status::OK();
  return PQconsumeInput(connection_) != 0 ? Status::OK() : Lost();
}

void Connection::EndCopyBoth(std::chrono::milliseconds patience) {
  if (!copying_ || PQputCopyEnd(connection_, nullptr) != 1) return;
  const auto deadline = std::chrono::steady_clock::now() + patience;
  const auto receive = [&] {
    return std::chrono::steady_clock::now() < deadline && ReceiveFor(patience / 10).ok();
  };
  while (copying_) {
    char* message = nullptr;
    const int size = PQgetCopyData(connection_, &message, /*async=*/1);
    copy_message_.reset(message);
    copying_ = size >= 0;
    if (size < -1 || (size == 0 && !receive())) return;
  }
  do {
    while (PQisBusy(connection_) != 0) {
      if (!receive()) return;
    }
  } while (Rows(PQgetResult(connection_)));
}

}  // namespace lakefeed::db::postgres
