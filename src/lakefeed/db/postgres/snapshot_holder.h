#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "lakefeed/db/postgres/snapshot.h"

namespace lakefeed::db::postgres {

struct HeldSnapshot {
  std::string id;
  Snapshot snapshot;
  /// It sees all that was seen by any snapshot whose position is at most this.
  int64_t covers = 0;
};

/// Keeps one exported snapshot alive for a pool's sources, on a connection of its own, and lets it
/// go at its age even if nobody calls. Thread-safe.
class SnapshotHolder {
 public:
  SnapshotHolder(StringMap parameters, std::chrono::milliseconds age);

  /// Exports one if there is none. A failure to do so is repeated for as long as it would have
  /// lived.
  Result<HeldSnapshot> Get(const Cancellation& stop);

  /// For a snapshot that could not be imported.
  void Discard(const std::string& id);

  /// Remembers that `subject` cannot be read under the present snapshot.
  void Avoid(const std::string& subject);
  bool Avoids(const std::string& subject);

 private:
  Result<HeldSnapshot> Export(const Cancellation& stop);
  void Release();
  void ReleaseAtAge(const std::stop_token& closing);

  StringMap parameters_;
  std::chrono::milliseconds age_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::unique_ptr<Connection> connection_;
  std::optional<Result<HeldSnapshot>> held_;
  std::chrono::steady_clock::time_point expiry_;
  std::set<std::string> avoided_;
  std::jthread timer_;
};

}  // namespace lakefeed::db::postgres
