#include "lakefeed/sync/queue.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>

#include "lakefeed/core/parallel.h"

namespace lakefeed::sync {

Status RunQueue(const std::vector<QueueEntry>& entries, int width, int permits,
                const Cancellation& cancellation,
                const std::function<void(size_t, const AwaitEarlier&)>& body) {
  std::mutex mutex;
  std::condition_variable changed;
  size_t next = 0;
  std::set<size_t> running;
  const auto may_start = [&](const QueueEntry& entry) {
    return entry.permits <= permits && std::ranges::none_of(running, [&](size_t other) {
             return entries[other].place == entry.place;
           });
  };
  const int threads = static_cast<int>(std::min<size_t>(width, entries.size()));
  return RunWorkers(threads, cancellation, [&](int, const Cancellation& stop) {
    std::unique_lock lock(mutex);
    while (true) {
      changed.wait(lock, [&] { return next == entries.size() || may_start(entries[next]); });
      if (next == entries.size()) return Status::OK();
      ARROW_RETURN_NOT_OK(stop.Check());
      const size_t own = next++;
      running.insert(own);
      permits -= entries[own].permits;
      changed.notify_all();
      lock.unlock();
      const Status status = CatchExceptions([&] {
        body(own, [&] {
          std::unique_lock waiting(mutex);
          changed.wait(waiting, [&] { return *running.begin() == own; });
        });
        return Status::OK();
      });
      lock.lock();
      running.erase(own);
      permits += entries[own].permits;
      changed.notify_all();
      ARROW_RETURN_NOT_OK(status);
    }
  });
}

}  // namespace lakefeed::sync
