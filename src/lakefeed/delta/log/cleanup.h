#pragma once

#include <cstdint>

#include "lakefeed/delta/log/table.h"

namespace lakefeed::delta {

/// Removes the log files that no version within `delta.logRetentionDuration` needs: those before
/// the last checkpoint that is itself older than that. Returns how many, also in a dry run.
/// It removes none if `delta.enableExpiredLogCleanup` is false.
Result<int64_t> CleanLog(const Table& table, int64_t now_ms, bool dry_run = false);

/// Writes a checkpoint, and cleans the log.
Status CheckpointAndClean(const Table& table);

/// After a commit: does of that what is due.
Status TendLog(const Table& table);

}  // namespace lakefeed::delta
