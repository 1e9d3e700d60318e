#pragma once

#include <chrono>
#include <memory>
#include <optional>

namespace lakefeed::db {

/// Keeps one database's connections open between tables. Thread-safe.
class Pool {
 public:
  /// With `snapshot_age`, sources share a snapshot where the database can, until it is that old.
  explicit Pool(std::optional<std::chrono::milliseconds> snapshot_age = std::nullopt)
      : snapshot_age_(snapshot_age) {}

 private:
  std::optional<std::chrono::milliseconds> snapshot_age_;
};

}  // namespace lakefeed::db
