#include "lakefeed/sync/runs/run_log.h"

#include <utility>

#include "lakefeed/core/random.h"
#include "lakefeed/core/stop_scope.h"
#include "lakefeed/delta/edit/operations.h"
#include "lakefeed/delta/maintain/optimize.h"
#include "lakefeed/delta/maintain/vacuum.h"
#include "lakefeed/sync/watchdog.h"

namespace lakefeed::sync {
namespace {

constexpr double kFlushEverySeconds = 30;
constexpr int64_t kPatienceWhenStoppedMs = 3000;

Result<storage::StoragePtr> StorageOfRuns(const Job& job) {
  return storage::OpenStorage(job.runs,
                              (job.target.engine ? job.source : job.target).storage_options);
}

}  // namespace

Result<delta::Table> OpenRuns(const Job& job) {
  ARROW_ASSIGN_OR_RAISE(storage::StoragePtr storage, StorageOfRuns(job));
  return delta::Table::OpenOrEmpty(std::move(storage));
}

RunLog::RunLog(const Job& job, Context& context)
    : job_(job), context_(context), run_id_(RandomUuid()) {}

void RunLog::Add(std::vector<RunRecord> records) {
  if (job_.runs.empty() || job_.dry_run) return;
  std::unique_lock lock(mutex_);
  for (RunRecord& record : records) {
    record.run_id = run_id_;
    record.job = job_.name;
    pending_.push_back(std::move(record));
  }
  const bool due = SecondsSince(flushed_) >= kFlushEverySeconds;
  lock.unlock();
  if (due) Flush();
}

void RunLog::AddFailure(const Status& failure) {
  if (job_.runs.empty() || job_.dry_run) return;
  // A slip at the keyboard should leave no folder behind, nor show every table as failed.
  if (IsKind(failure, ErrorKind::kUsage)) {
    const auto runs = OpenRuns(job_);
    if (!job_.select.empty() || !runs.ok() || !runs->snapshot().exists()) return;
  }
  RunRecord record;
  record.Conclude(failure, /*changed=*/false, SecondsSince(started_));
  Add({record});
}

void RunLog::Flush() {
  std::unique_lock lock(mutex_);
  flushed_ = std::chrono::steady_clock::now();
  std::vector<RunRecord> records = std::exchange(pending_, {});
  lock.unlock();
  if (records.empty()) return;
  const Status status = CatchExceptions([&] { return Write(records); });
  if (!status.ok()) {
    context_.Notice(
        fmt::format("the run was not recorded in {}: {}", job_.runs, UserMessage(status)));
  }
}

Status RunLog::Write(const std::vector<RunRecord>& records) const {
  // A job that has been stopped is recorded too, if that can be done at once.
  const bool stopped = context_.cancellation().requested();
  const Cancellation never;
  Context own;
  Watchdog watchdog(stopped ? never : context_.cancellation());
  watchdog.Watch(own.cancellation(),
                 stopped ? std::optional(kPatienceWhenStoppedMs) : std::nullopt);
  const StopScope scope(&own.cancellation());
  ARROW_ASSIGN_OR_RAISE(const storage::StoragePtr storage, StorageOfRuns(job_));
  ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, AsBatch(records));
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, arrow::RecordBatchReader::Make({batch}));
  const delta::WriteOptions options;
  ARROW_ASSIGN_OR_RAISE(const delta::Outcome written, delta::Write(storage, rows, options, own));
  // Another job may be doing the same, and the next run will try again.
  const auto compacted = delta::CompactSmallFiles(
      written.table, options.change.FilesFor(written.table.snapshot()), Budget(), own);
  if (compacted.ok() && compacted->committed)
    std::ignore = delta::Vacuum(compacted->table, {}, own);
  return Status::OK();
}

}  // namespace lakefeed::sync
