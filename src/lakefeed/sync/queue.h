#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "lakefeed/core/context.h"

namespace lakefeed::sync {

struct QueueEntry {
  int permits = 1;
  std::string place;  ///< Entries with one place do not overlap.
};

/// Waits until every entry before the caller's has ended.
using AwaitEarlier = std::function<void()>;

/// Runs `body(entry, await_earlier)` for each entry, starting them in order: at most `width` at
/// once, and with at most `permits` among them. No entry may need more than that.
Status RunQueue(const std::vector<QueueEntry>& entries, int width, int permits,
                const Cancellation& cancellation,
                const std::function<void(size_t, const AwaitEarlier&)>& body);

}  // namespace lakefeed::sync
