#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include <libpq-fe.h>

#include "lakefeed/core/context.h"
#include "lakefeed/core/json.h"
#include "lakefeed/db/borrow.h"

namespace lakefeed::db::postgres {

/// One result from the server.
class Rows {
 public:
  explicit Rows(PGresult* result) : result_(result, PQclear) {}

  explicit operator bool() const { return result_ != nullptr; }
  const PGresult* get() const { return result_.get(); }
  int size() const { return PQntuples(get()); }
  bool IsNull(int row, int column) const { return PQgetisnull(get(), row, column) != 0; }
  std::string_view View(int row, int column) const;
  std::string Text(int row, int column) const { return std::string(View(row, column)); }
  bool Flag(int row, int column) const { return View(row, column) == "t"; }
  /// Zero for NULL.
  int64_t Integer(int row, int column) const;

 private:
  std::unique_ptr<PGresult, decltype(&PQclear)> result_;
};

/// A libpq connection whose every wait can be cancelled. It uses no named statement and no
/// session state, so it works through a pooler in transaction mode.
class Connection {
 public:
  static Result<std::unique_ptr<Connection>> Open(const StringMap& parameters,
                                                  const Cancellation& stop);
  /// The borrower must change nothing that outlasts its transaction. `pool` may be null.
  static Result<Borrowed<Connection>> Borrow(const StringMap& parameters,
                                             const std::shared_ptr<Pool>& pool,
                                             const Cancellation& stop);

  explicit Connection(PGconn* connection) : connection_(connection) {}
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  int server_version() const { return PQserverVersion(connection_); }
  std::string Setting(const char* name) const;
  bool encrypted() const { return PQsslInUse(connection_) != 0; }
  Result<std::string> Literal(std::string_view text) const;

  Status Ping(const Cancellation& stop) { return Execute("SELECT", stop); }
  /// Rolls back. Fails in the middle of a statement.
  Status Reset(const Cancellation& stop);

  /// Runs statements of ours. Never pass it text from the user.
  Status Execute(const std::string& script, const Cancellation& stop);

  /// The same, giving the last result. A replication connection takes no other kind of query.
  Result<Rows> Command(const std::string& script, const Cancellation& stop);

  /// Runs exactly one statement, with its parameters bound as text.
  Result<Rows> Query(const std::string& sql, const Names& parameters, const Cancellation& stop);

  /// Starts one statement whose rows come singly, in binary, from NextResult.
  Status StartRows(const std::string& sql, const Names& parameters);
  /// Empty once the statement has ended.
  Result<Rows> NextResult(const Cancellation& stop);

  Status StartCopy(const std::string& sql, const Cancellation& stop);
  /// Takes what has arrived of the copy's bytes, waiting if none have. Zero once the server has
  /// confirmed its end.
  Result<size_t> ReadCopy(std::span<char> buffer, const Cancellation& stop);

  Status StartCopyIn(const std::string& sql, const Cancellation& stop);
  /// True if the server has sent something, which may be an error that EndCopyIn will give.
  Result<bool> WriteCopy(std::string_view bytes, const Cancellation& stop);
  Status EndCopyIn(const Cancellation& stop);

  /// Starts a copy in both directions, which only an error or EndCopyBoth ends.
  Status StartCopyBoth(const std::string& command, const Cancellation& stop);
  /// Valid until the next call. Empty if no whole message has been received.
  Result<std::string_view> BufferedCopyMessage(const Cancellation& stop);
  Status SendCopyMessage(std::string_view message);
  /// Receives what has arrived, or arrives within that time.
  Status ReceiveFor(std::chrono::milliseconds time);
  /// Waits at most `patience` for the server to end its side.
  void EndCopyBoth(std::chrono::milliseconds patience);

 private:
  Status Send(const std::string& sql, const Names& parameters, bool binary);
  Result<Rows> LastResult(const Cancellation& stop);
  Status Receive(const Cancellation& stop);
  Result<bool> FlushCopy(const Cancellation& stop);
  Status Lost() const;

  PGconn* connection_;
  bool copying_ = false;
  std::unique_ptr<char, decltype(&PQfreemem)> copy_message_{nullptr, PQfreemem};
};

}  // namespace lakefeed::db::postgres
