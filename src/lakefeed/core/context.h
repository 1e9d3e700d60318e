#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

#include "lakefeed/core/error.h"
#include "lakefeed/core/text.h"

namespace lakefeed {

Status CancelledError();

/// A request to stop. A child also stops when a parent does; its parents must outlive it.
class Cancellation {
 public:
  explicit Cancellation(const Cancellation* parent = nullptr, const Cancellation* other = nullptr)
      : parent_(parent), other_parent_(other) {}

  /// Safe in a signal handler.
  void Request() { requested_.store(true); }

  bool requested() const {
    return requested_.load() || (parent_ != nullptr && parent_->requested()) ||
           (other_parent_ != nullptr && other_parent_->requested());
  }

  Status Check() const;
  Status Sleep(std::chrono::milliseconds duration) const;

 private:
  const Cancellation* parent_;
  const Cancellation* other_parent_;
  std::atomic<bool> requested_ = false;
};

/// How far the work is. Workers write it and any thread may sample it.
class Progress {
 public:
  struct Sample {
    std::string phase;
    int64_t rows = 0;
    int64_t expected_rows = 0;  ///< Zero when unknown.
    double seconds = 0;         ///< Since the phase began.
  };

  void Begin(std::string phase, int64_t expected_rows);
  void Advance(int64_t rows) { rows_.fetch_add(rows, std::memory_order_relaxed); }
  Sample sample() const;

 private:
  mutable std::mutex mutex_;
  std::string phase_;
  int64_t expected_rows_ = 0;
  std::chrono::steady_clock::time_point began_;
  std::atomic<int64_t> rows_ = 0;
};

/// What a caller shares with one long-running call. Thread-safe.
class Context {
 public:
  Cancellation& cancellation() { return cancellation_; }
  Progress& progress() { return progress_; }

  /// Records something the user should know that is not an error. Repeats are dropped.
  void Notice(std::string text);
  Names notices() const;

 private:
  Cancellation cancellation_;
  Progress progress_;
  mutable std::mutex mutex_;
  Names notices_;
};

double SecondsSince(std::chrono::steady_clock::time_point start);

}  // namespace lakefeed
