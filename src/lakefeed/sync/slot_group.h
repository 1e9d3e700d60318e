#pragma once

#include <vector>

#include "lakefeed/sync/table_run.h"

namespace lakefeed::sync {

/// The tables of a job that are loaded from its one replication slot.
struct SlotGroup {
  std::vector<TableRun*> members;
  Names resting;  ///< Selectors of those that this run leaves out.
  int workers = 1;
  int64_t memory_bytes = 0;
};

/// Gives each member's outcome, after its retries.
std::vector<Status> RunSlotGroup(const Job& job, const SlotGroup& group, Context& context);

}  // namespace lakefeed::sync
