#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "lakefeed/db/borrow.h"
#include "lakefeed/db/mysql/login.h"

namespace lakefeed::db::mysql {

/// A small result as text. NULL reads as the empty string.
using Rows = std::vector<Names>;

inline std::string QuoteName(std::string_view name) { return Quote(name, '`'); }

/// A session that reads in UTC and utf8mb4, without the server's time and row limits, and whose
/// every wait can be cancelled. It never reconnects, since that would lose the snapshot.
class Connection {
 public:
  static Result<std::unique_ptr<Connection>> Open(Settings settings, const Cancellation& stop);
  /// The borrower must not change the current database. `pool` may be null.
  static Result<Borrowed<Connection>> Borrow(const Settings& settings,
                                             const std::shared_ptr<Pool>& pool,
                                             const Cancellation& stop);

  Connection(Settings settings, Handle handle);
  ~Connection();
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  MYSQL* handle() const { return handle_.get(); }
  bool is_mariadb() const { return mariadb_connection(handle()) != 0; }
  /// Tells apart the servers behind one address, and the runs of one server.
  const std::string& server() const { return server_; }
  std::string Literal(std::string_view text) const;

  Status Ping(const Cancellation& stop) { return Execute("DO 0", stop); }
  /// Makes the session as Open left it: no transaction, locks, temporary tables or variables.
  Status Reset(const Cancellation& stop);

  /// Runs exactly one statement.
  Result<Rows> Query(const std::string& sql, const Cancellation& stop);
  Status Execute(const std::string& sql, const Cancellation& stop) {
    return Query(sql, stop).status();
  }

  /// Runs calls of the library, which block. On `stop` the connection is cut to end them.
  Status Watched(const Cancellation& stop, const std::function<Status()>& calls);

  /// Query, for use inside Watched.
  Result<Rows> Read(const std::string& sql) const;

  /// Ends the connection in the middle of a statement, without reading the rest of its rows.
  void Cut();

  Status LastError() const;

 private:
  Status Identify(const Cancellation& stop);
  Status SetUpSession(const Cancellation& stop);
  void Watch(const std::stop_token& closing);
  void KillOnServer();

  Settings settings_;
  Handle handle_;
  int socket_;  ///< A duplicate, which stays ours when the library closes its own.
  std::string server_;
  std::string id_;
  std::string syntax_modes_;
  std::atomic<bool> cut_ = false;
  std::mutex mutex_;
  const Cancellation* watched_ = nullptr;
  std::jthread watcher_;
};

}  // namespace lakefeed::db::mysql
