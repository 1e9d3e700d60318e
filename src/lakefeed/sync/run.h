#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "lakefeed/sync/job.h"
#include "lakefeed/sync/result.h"

namespace lakefeed::sync {

/// Each may be empty. They are called on any thread, one call at a time.
struct JobObserver {
  std::function<void(size_t tables)> planned;
  /// `progress` lives until the table has finished.
  std::function<void(size_t table, const std::string& name, const Progress& progress)> started;
  std::function<void(size_t table, const TableResult&)> finished;
};

/// Runs every table once. An error of the whole means that no table was touched, or that it was
/// cancelled; a table's own failure is in its result.
Result<JobResult> RunJob(const Job& job, const Functions& functions, const JobObserver& observer,
                         Context& context);

}  // namespace lakefeed::sync
