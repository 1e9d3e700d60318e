#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>

#include "lakefeed/core/context.h"

namespace lakefeed {

/// Holds any number of threads to one rate between them. Idle time earns no later burst.
class Throttle {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Throttle(int64_t units_per_second) : units_per_second_(units_per_second) {}

  /// When work on `units`, which began at `began`, may be followed by more.
  Clock::time_point Book(int64_t units, Clock::time_point began) {
    const std::chrono::duration<double> due(static_cast<double>(units) /
                                            static_cast<double>(units_per_second_));
    const std::scoped_lock lock(mutex_);
    booked_until_ = std::max(booked_until_, began) + std::chrono::ceil<Clock::duration>(due);
    return booked_until_;
  }

  Status Wait(int64_t units, Clock::time_point began, const Cancellation& stop) {
    return stop.Sleep(
        std::chrono::ceil<std::chrono::milliseconds>(Book(units, began) - Clock::now()));
  }

 private:
  int64_t units_per_second_;
  std::mutex mutex_;
  Clock::time_point booked_until_;
};

}  // namespace lakefeed
