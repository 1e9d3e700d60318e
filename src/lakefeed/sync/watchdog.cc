#include "lakefeed/sync/watchdog.h"

#include <condition_variable>

namespace lakefeed::sync {

// A stop comes from a signal handler, which cannot wake anyone, so this looks for it.
Watchdog::Watchdog(const Cancellation& job)
    : thread_([this, &job](const std::stop_token& stop) {
        constexpr std::chrono::milliseconds kLookEvery(20);
        std::condition_variable_any stopped;
        std::unique_lock lock(mutex_);
        while (!stopped.wait_for(lock, stop, kLookEvery, [&] { return stop.stop_requested(); })) {
          for (const auto& [table, deadline] : deadlines_) {
            if (job.requested() || Clock::now() >= deadline) table->Request();
          }
        }
      }) {}

void Watchdog::Watch(Cancellation& table, std::optional<int64_t> timeout_ms) {
  constexpr int64_t kLongestMs = int64_t{3650} * 86'400'000;
  const std::scoped_lock lock(mutex_);
  deadlines_[&table] = Clock::now() + std::chrono::milliseconds(
                                          std::min(timeout_ms.value_or(kLongestMs), kLongestMs));
}

void Watchdog::Forget(Cancellation& table) {
  const std::scoped_lock lock(mutex_);
  deadlines_.erase(&table);
}

}  // namespace lakefeed::sync
