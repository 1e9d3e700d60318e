#pragma once

#include <memory>

#include "lakefeed/db/slices.h"
#include "lakefeed/history/load/session.h"

// What the driver of a load tells its tasks, so that each has a session like its own.
namespace lakefeed::history {

/// For TaskSession::Make.
Result<Json> ShipSession(const Session& session, const Plan& plan);

/// For TaskSession::Connect. It holds the source's password.
Json ShipSource(const Session& session, const db::Slicing& slicing, int tasks_at_once);

class TaskSession {
 public:
  /// Its table has just the order's `files`. `storage` may be null if there are none to touch.
  static Result<std::unique_ptr<TaskSession>> Make(const Json& order, storage::StoragePtr storage,
                                                   Context& context);

  TaskSession(LoadOptions options, const Budget& budget, delta::Table table, Context& context);

  /// Fails if the source is not as the driver found it.
  Status Connect(const Json& order);

  Session& session() { return session_; }

 private:
  LoadOptions options_;
  Session session_;
};

}  // namespace lakefeed::history
