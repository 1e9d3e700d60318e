#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "lakefeed/core/context.h"

namespace lakefeed::db {

/// A cancellation that comes by itself after some time, or sooner with its parent.
class TimeLimit {
 public:
  explicit TimeLimit(std::chrono::milliseconds time, const Cancellation* parent = nullptr)
      : stop_(parent), timer_([this, time](const std::stop_token& done) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(lock, done, time, [] { return false; });
          stop_.Request();
        }) {}

  const Cancellation& stop() const { return stop_; }

 private:
  Cancellation stop_;
  std::jthread timer_;
};

}  // namespace lakefeed::db
