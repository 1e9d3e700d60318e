#include "lakefeed/history/shared_slot.h"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "lakefeed/history/log/slot_loader.h"

namespace lakefeed::history {

std::vector<Result<LoadResult>> LoadThroughSlot(std::span<const LoadOptions> tables,
                                                std::span<Context* const> contexts,
                                                const SlotPolicy& policy, Context& context) {
  constexpr std::chrono::milliseconds kPoll(50);
  if (tables.empty()) return {};
  Status usable = CheckTogether(tables);
  if (!UsesSlot(tables.front()))
    usable &= Fail(ErrorKind::kUsage, "only --detect log on PostgreSQL has a slot");
  if (!usable.ok()) return {tables.size(), usable};

  const auto started = std::chrono::steady_clock::now();
  SlotLoader loader(tables, contexts, policy, context);
  const std::jthread watcher([&](const std::stop_token& done) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    while (!done.stop_requested()) {
      std::condition_variable_any().wait_for(lock, done, kPoll, [] { return false; });
      loader.StopIfUnwanted();
    }
  });
  std::vector<Result<LoadResult>> results = loader.Advance(std::nullopt);
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].ok()) Conclude(*results[i], started, *contexts[i]);
  }
  return results;
}

}  // namespace lakefeed::history
