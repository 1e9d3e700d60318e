#include "lakefeed/db/postgres/connection.h"

#include <poll.h>

#include <array>
#include <sstream>
#include <utility>
#include <vector>

#include "lakefeed/db/credentials.h"
#include "lakefeed/db/uninterruptible.h"

namespace lakefeed::db::postgres {
namespace {

constexpr int kPollMs = 50;

std::string OneLine(const char* text) {
  std::istringstream words(text != nullptr ? text : "");
  Names parts;
  for (std::string word; words >> word;) parts.push_back(word);
  return Join(parts, " ");
}

bool Mentions(const std::string& message, std::string_view words) {
  return message.find(words) != std::string::npos;
}

Status ServerError(const PGresult* result) {
  const std::string state = OneLine(PQresultErrorField(result, PG_DIAG_SQLSTATE));
  const std::string message =
      OneLine(state.empty() ? PQresultErrorMessage(result)
                            : PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
  const auto error = [&](ErrorKind kind, std::string_view remedy) {
    return Fail(kind, "PostgreSQL: {}{}{}", message, remedy.empty() ? "" : "; ", remedy);
  };
  if (state == "40001" || state == "40P01") {
    return error(ErrorKind::kInterrupted,
                 "on a replica, set hot_standby_feedback or raise max_standby_streaming_delay");
  }
  if (state.empty() || state.starts_with("08") || state.starts_with("57P") || state == "72000") {
    return error(ErrorKind::kInterrupted, "run again");
  }
  if (state == "55P03" || state == "57014" || state.starts_with("53")) {
    return error(ErrorKind::kUnavailable, "run again");
  }
  if (state == "42501") {
    return error(ErrorKind::kUsage,
                 Mentions(message, "row-level security")
                     ? "hidden rows would be taken for deleted ones, so use a role with BYPASSRLS"
                     : "grant this user SELECT on the table and USAGE on its schema");
  }
  const bool usage = state.starts_with("42") || state.starts_with('3') || state == "0A000" ||
                     state == "25006" || state == "22P02";
  return error(usage ? ErrorKind::kUsage : ErrorKind::kFailed, "");
}

Result<std::unique_ptr<Connection>> Connect(const StringMap& parameters) {
  std::vector<const char*> keywords;
  std::vector<const char*> values;
  for (const auto& [keyword, value] : parameters) {
    keywords.push_back(keyword.c_str());
    values.push_back(value.c_str());
  }
  keywords.push_back(nullptr);
  values.push_back(nullptr);
  PGconn* raw = PQconnectdbParams(keywords.data(), values.data(), 0);
  auto connection = std::make_unique<Connection>(raw);
  if (PQstatus(raw) == CONNECTION_OK) {
    PQsetNoticeProcessor(raw, [](void*, const char*) {}, nullptr);
    return connection;
  }
  // libpq gives no error code here. A server that answers a ping is up, and has turned us away.
  const std::string message = OneLine(PQerrorMessage(raw));
  const bool busy = Mentions(message, "too many") || Mentions(message, "connection slots") ||
                    Mentions(message, "no more connections") || Mentions(message, "timeout") ||
                    Mentions(message, "the database system is") ||
                    Mentions(message, "Connection refused") || Mentions(message, "closed the");
  const PGPing ping = busy ? PQPING_REJECT : PQpingParams(keywords.data(), values.data(), 0);
  if (ping == PQPING_OK || ping == PQPING_NO_ATTEMPT) {
    return Fail(
        ErrorKind::kUsage,
        "cannot log in to PostgreSQL: {}; check the user, password and database in the source",
        message);
  }
  return Fail(ErrorKind::kUnavailable, "cannot reach PostgreSQL: {}", message);
}

}  // namespace

std::string_view Rows::View(int row, int column) const {
  return {PQgetvalue(get(), row, column), static_cast<size_t>(PQgetlength(get(), row, column))};
}

int64_t Rows::Integer(int row, int column) const {
  return ParseNumber<int64_t>(View(row, column)).value_or(0);
}

// Only libpq's blocking connect moves on to the next host after a timeout.
Result<std::unique_ptr<Connection>> Connection::Open(const StringMap& parameters,
                                                     const Cancellation& stop) {
  StringMap resolved = parameters;
  ARROW_RETURN_NOT_OK(ResolveSecret(resolved, "password", stop));
  return AwaitUninterruptible([resolved] { return Connect(resolved); }, stop);
}

Result<Borrowed<Connection>> Connection::Borrow(const StringMap& parameters,
                                                const std::shared_ptr<Pool>& pool,
                                                const Cancellation& stop) {
  return BorrowOrOpen<Connection>(
      pool, PoolAddress("postgresql", parameters), [&] { return Open(parameters, stop); }, stop);
}

Status Connection::Reset(const Cancellation& stop) {
  const PGTransactionStatusType status = PQtransactionStatus(connection_);
  if (status == PQTRANS_ACTIVE || status == PQTRANS_UNKNOWN) return Lost();
  return status == PQTRANS_IDLE ? Status::OK() : Execute("ROLLBACK", stop);
}

Connection::~Connection() {
  // A statement that is waiting or computing would not notice that the socket has closed.
  if (PQtransactionStatus(connection_) == PQTRANS_ACTIVE) {
    if (PGcancel* cancel = PQgetCancel(connection_)) {
      std::array<char, 256> ignored{};
      PQcancel(cancel, ignored.data(), ignored.size());
      PQfreeCancel(cancel);
    }
  } else if (PQtransactionStatus(connection_) == PQTRANS_INTRANS) {
    // A pooler discards a server connection that is left inside a transaction.
    const Cancellation never;
    pollfd socket{.fd = PQsocket(connection_), .events = POLLIN};
    if (PQsendQuery(connection_, "ROLLBACK") != 0 && poll(&socket, 1, 10 * kPollMs) > 0) {
      std::ignore = Receive(never);
    }
  }
  PQfinish(connection_);
}

std::string Connection::Setting(const char* name) const {
  return OneLine(PQparameterStatus(connection_, name));
}

Result<std::string> Connection::Literal(std::string_view text) const {
  const std::unique_ptr<char, decltype(&PQfreemem)> escaped(
      PQescapeLiteral(connection_, std::string(text).c_str(), text.size()), PQfreemem);
  if (!escaped) return Fail(ErrorKind::kUsage, "{}", OneLine(PQerrorMessage(connection_)));
  return std::string(escaped.get());
}

Status Connection::Lost() const {
  return Fail(ErrorKind::kInterrupted, "the connection to PostgreSQL was lost: {}",
              OneLine(PQerrorMessage(connection_)));
}

Status Connection::Receive(const Cancellation& stop) {
  pollfd socket{.fd = PQsocket(connection_), .events = POLLIN};
  if (socket.fd < 0) return Lost();
  do {
    ARROW_RETURN_NOT_OK(stop.Check());
  } while (poll(&socket, 1, kPollMs) <= 0);
  return PQconsumeInput(connection_) != 0 ? Status::OK() : Lost();
}

Status Connection::Send(const std::string& sql, const Names& parameters, bool binary) {
  std::vector<const char*> values;
  for (const std::string& parameter : parameters) values.push_back(parameter.c_str());
  const int sent = PQsendQueryParams(connection_, sql.c_str(), static_cast<int>(values.size()),
                                     nullptr, values.data(), nullptr, nullptr, binary ? 1 : 0);
  return sent != 0 ? Status::OK() : Lost();
}

Result<Rows> Connection::NextResult(const Cancellation& stop) {
  while (PQisBusy(connection_) != 0) ARROW_RETURN_NOT_OK(Receive(stop));
  Rows rows(PQgetResult(connection_));
  if (!rows || PQresultStatus(rows.get()) != PGRES_FATAL_ERROR) return rows;
  const Status error = ServerError(rows.get());
  // Reading on to the end of the reply leaves the connection usable.
  if (PQstatus(connection_) == CONNECTION_OK) std::ignore = LastResult(stop);
  return error;
}

Result<Rows> Connection::LastResult(const Cancellation& stop) {
  Rows last(nullptr);
  while (true) {
    ARROW_ASSIGN_OR_RAISE(Rows rows, NextResult(stop));
    if (!rows) return last;
    last = std::move(rows);
  }
}

Status Connection::Execute(const std::string& script, const Cancellation& stop) {
  return Command(script, stop).status();
}

Result<Rows> Connection::Command(const std::string& script, const Cancellation& stop) {
  if (PQsendQuery(connection_, script.c_str()) == 0) return Lost();
  return LastResult(stop);
}

Result<Rows> Connection::Query(const std::string& sql, const Names& parameters,
                               const Cancellation& stop) {
  ARROW_RETURN_NOT_OK(Send(sql, parameters, /*binary=*/false));
  return LastResult(stop);
}

Status Connection::StartRows(const std::string& sql, const Names& parameters) {
  ARROW_RETURN_NOT_OK(Send(sql, parameters, /*binary=*/true));
  return PQsetSingleRowMode(connection_) != 0 ? Status::OK() : Lost();
}

Status Connection::StartCopy(const std::string& sql, const Cancellation& stop) {
  ARROW_RETURN_NOT_OK(Send(sql, {}, /*binary=*/false));
  ARROW_ASSIGN_OR_RAISE(const Rows reply, NextResult(stop));
  copying_ = PQresultStatus(reply.get()) == PGRES_COPY_OUT;
  return copying_ ? Status::OK() : Lost();
}

// Unlike PQgetCopyData, PQgetlineAsync allocates nothing for a row.
Result<size_t> Connection::ReadCopy(std::span<char> buffer, const Cancellation& stop) {
  size_t filled = 0;
  while (filled < buffer.size() && copying_) {
    const auto room = static_cast<int>(std::min<size_t>(buffer.size() - filled, INT32_MAX));
    const int size = PQgetlineAsync(connection_, &buffer[filled], room);
    if (size > 0) {
      filled += size;
    } else if (size < 0) {
      copying_ = false;
      if (PQstatus(connection_) != CONNECTION_OK) return Lost();
      ARROW_RETURN_NOT_OK(LastResult(stop));
    } else if (filled > 0) {
      break;
    } else {
      ARROW_RETURN_NOT_OK(Receive(stop));
    }
  }
  return filled;
}

}  // namespace lakefeed::db::postgres
