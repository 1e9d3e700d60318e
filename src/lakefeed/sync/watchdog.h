#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "lakefeed/core/context.h"

namespace lakefeed::sync {

/// Stops each table's work when its time is up, or when the job is stopped. Thread-safe.
class Watchdog {
 public:
  /// `job` must outlive this.
  explicit Watchdog(const Cancellation& job);

  /// So must `table`, unless it is forgotten first.
  void Watch(Cancellation& table, std::optional<int64_t> timeout_ms);
  void Forget(Cancellation& table);

 private:
  using Clock = std::chrono::steady_clock;

  std::mutex mutex_;
  std::map<Cancellation*, Clock::time_point> deadlines_;
  std::jthread thread_;
};

}  // namespace lakefeed::sync
