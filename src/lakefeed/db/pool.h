#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "lakefeed/core/context.h"

namespace lakefeed::db {

/// Keeps one database's connections open between tables. Thread-safe. Drivers use it through
/// db/borrow.h.
class Pool {
 public:
  /// With `snapshot_age`, sources share a snapshot where the database can, until it is that old.
  explicit Pool(std::optional<std::chrono::milliseconds> snapshot_age = std::nullopt)
      : snapshot_age_(snapshot_age) {}

  std::optional<std::chrono::milliseconds> snapshot_age() const { return snapshot_age_; }

  using Idle = std::unique_ptr<void, void (*)(void*)>;

  /// The connection that was last kept for `address`, or null.
  Idle Take(const std::string& address) {
    const std::scoped_lock lock(mutex_);
    std::vector<Idle>& idle = idle_[address];
    if (idle.empty()) return {nullptr, nullptr};
    Idle last = std::move(idle.back());
    idle.pop_back();
    return last;
  }

  void Keep(const std::string& address, Idle connection) {
    const std::scoped_lock lock(mutex_);
    idle_[address].push_back(std::move(connection));
  }

  /// What a driver shares among all sources of `address`, made from `arguments` on first use.
  template <typename Shared, typename... Arguments>
  std::shared_ptr<Shared> Share(const std::string& address, const Arguments&... arguments) {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<void>& shared = shared_[address];
    if (!shared) shared = std::make_shared<Shared>(arguments...);
    return std::static_pointer_cast<Shared>(shared);
  }

 private:
  std::optional<std::chrono::milliseconds> snapshot_age_;
  std::mutex mutex_;
  std::map<std::string, std::vector<Idle>> idle_;
  std::map<std::string, std::shared_ptr<void>> shared_;
};

}  // namespace lakefeed::db
