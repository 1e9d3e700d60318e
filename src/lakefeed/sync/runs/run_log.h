#pragma once

#include <chrono>
#include <mutex>
#include <string>
#include <vector>

#include "lakefeed/sync/job.h"
#include "lakefeed/sync/runs/record.h"

namespace lakefeed::sync {

/// Its snapshot says if the job has not run yet.
Result<delta::Table> OpenRuns(const Job& job);

/// Writes one run of a job to its table of runs, in few commits. A failure to do so is a notice,
/// and never the job's. Thread-safe.
class RunLog {
 public:
  /// Both must outlive it.
  RunLog(const Job& job, Context& context);

  /// Commits now and then, so that a long job that is killed leaves most of its records.
  void Add(std::vector<RunRecord> records);
  /// For a run that reached no table.
  void AddFailure(const Status& failure);
  void Flush();

 private:
  Status Write(const std::vector<RunRecord>& records) const;

  const Job& job_;
  Context& context_;
  std::string run_id_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point flushed_ = started_;
  std::mutex mutex_;
  std::vector<RunRecord> pending_;
};

}  // namespace lakefeed::sync
