#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <utility>

#include "lakefeed/core/context.h"

namespace lakefeed {

/// Runs `body(worker, stop)` on `workers` threads and waits for all. The first failure stops the
/// others through `stop`, and is returned.
Status RunWorkers(int workers, const Cancellation& cancellation,
                  const std::function<Status(int, const Cancellation&)>& body);

/// Runs `body(worker, task)` for each task below `tasks`, on at most `workers` threads.
Status RunTasks(size_t tasks, int workers, const Cancellation& cancellation,
                const std::function<Status(int, size_t)>& body);

/// Passes values from one thread to another, holding at most one.
template <typename T>
class Handoff {
 public:
  /// False once closed.
  bool Put(T value) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !slot_; });
    if (closed_) return false;
    slot_ = std::move(value);
    changed_.notify_all();
    return true;
  }

  /// Empty once closed and drained.
  std::optional<T> Take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || slot_; });
    changed_.notify_all();
    return std::exchange(slot_, std::nullopt);
  }

  void Close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<T> slot_;
  bool closed_ = false;
};

}  // namespace lakefeed
