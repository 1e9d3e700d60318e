#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "lakefeed/sync/attempt.h"
#include "lakefeed/sync/queue.h"
#include "lakefeed/sync/runs/record.h"

namespace lakefeed::sync {

/// One table through all of its attempts.
class TableRun {
 public:
  /// Both must outlive it.
  TableRun(const Job& job, const Task& task);

  /// Finds the functions that the table names, and refuses options that cannot work.
  Status Prepare(const Functions& functions);

  /// For the caller to give it its pools and its share of the budget.
  Attempt& attempt() { return attempt_; }
  Context& context() { return context_; }
  TableResult& result() { return result_; }

  void Start() { started_ = std::chrono::steady_clock::now(); }
  /// Forgets what an earlier attempt has counted.
  void BeginAttempt();
  /// Makes attempts until one succeeds, or another is not worth it.
  Status Run(const AwaitEarlier& await_earlier);
  /// For an attempt that another follows.
  void NoteRetry(const Status& failure);
  /// Does the upkeep that is due. `job_stopped` tells an interruption from a time-out. Gives the
  /// records of all attempts.
  std::vector<RunRecord> Finish(const Status& status, bool job_stopped);
  bool has_finished() const { return has_finished_; }

  bool IsWorthRetrying(const Status& failure) const;

 private:
  Status RunOnce();
  RunRecord BlankRecord() const;
  void NoteOutcome(const Status& status);

  Context context_;
  TableResult result_;
  Attempt attempt_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point attempt_started_ = started_;
  std::vector<RunRecord> records_;
  bool has_finished_ = false;
};

/// Waits before the attempt that follows so many.
Status PauseToRetry(const Job& job, int attempts, const Cancellation& cancellation);

}  // namespace lakefeed::sync
