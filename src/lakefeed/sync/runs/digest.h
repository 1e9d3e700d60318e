#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "lakefeed/sync/runs/record.h"

namespace lakefeed::sync {

constexpr size_t kRecentRuns = 20;

/// What a table of runs says about one entry's table.
struct TableRuns {
  RunRecord last;
  std::optional<RunRecord> last_success;
  std::map<int64_t, int64_t> recent_changes;  ///< Of the last successes, by their time.
  std::map<std::string, RunRecord> upkeep;    ///< The last of each step.
};

struct RunsDigest {
  /// By destination and entry.
  std::map<std::pair<std::string, std::string>, TableRuns> tables;
  /// The last time that each job failed as a whole.
  std::map<std::string, RunRecord> failed_jobs;

  static Result<RunsDigest> Of(const delta::Table& runs, const Cancellation& cancellation);

  /// The table's last attempt, or a later failure of its whole job. Null if there is neither.
  const RunRecord* LastOf(const std::string& job, const std::string& destination,
                          const std::string& entry) const;
};

}  // namespace lakefeed::sync
