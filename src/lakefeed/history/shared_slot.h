#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "lakefeed/history/load.h"

namespace lakefeed::history {

struct SlotPolicy {
  /// Once the slot is further behind than this, the failing tables that hold it back leave it.
  std::optional<int64_t> max_retained_bytes;
  /// Selectors of the job's tables that this run leaves out. They stay in the slot, and nothing
  /// that they need is acknowledged.
  Names resting;
};

/// Loads a job's tables through one slot, and takes out those that are no longer the job's. The
/// source, the log's options, and the memory and workers of all together are the first table's.
/// Each table has one of `contexts`, whose cancellation fails it alone, and which has its notices
/// even if it fails; `context` is for the slot itself.
std::vector<Result<LoadResult>> LoadThroughSlot(std::span<const LoadOptions> tables,
                                                std::span<Context* const> contexts,
                                                const SlotPolicy& policy, Context& context);

}  // namespace lakefeed::history
