#include "lakefeed/sync/run.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <utility>

#include "lakefeed/core/stop_scope.h"
#include "lakefeed/sync/plan/names.h"
#include "lakefeed/sync/plan/vanished.h"
#include "lakefeed/sync/runs/digest.h"
#include "lakefeed/sync/runs/run_log.h"
#include "lakefeed/sync/slot_group.h"
#include "lakefeed/sync/table_run.h"
#include "lakefeed/sync/watchdog.h"

namespace lakefeed::sync {
namespace {

constexpr int kDefaultConnections = 8;
/// From about here on, a table is read faster through several connections.
constexpr int64_t kManyRows = 200'000;
constexpr int64_t kLeastListingMs = 2000;

// A job that writes where it reads may want one table's new rows for the next.
bool MaySnapshotBeShared(const Job& job) {
  return job.source.engine == db::Engine::kPostgres && job.snapshot_age_ms > 0 &&
         job.connections != 1 && !WritesToItsSource(job);
}

/// For listing tables, which no table's own timeout covers: the longest, if all entries have one.
std::optional<int64_t> ListingTimeoutMs(const Job& job) {
  int64_t longest = kLeastListingMs;
  for (const TableSpec& spec : job.tables) {
    if (!spec.timeout_ms) return std::nullopt;
    longest = std::max(longest, *spec.timeout_ms);
  }
  return longest;
}

class JobRun {
 public:
  JobRun(const Job& job, const JobObserver& observer, Context& context)
      : job_(job), observer_(observer), context_(context) {}

  Result<JobResult> Run(const Functions& functions) {
    const auto started = std::chrono::steady_clock::now();
    Result<JobResult> result = CatchExceptions([&] { return RunTables(functions); });
    if (!result.ok() && !has_begun_) log_.AddFailure(result.status());
    for (TableRun& run : runs_) {
      if (!result.ok() && has_begun_ && !run.has_finished())
        log_.Add(run.Finish(result.status(), /*job_stopped=*/true));
    }
    log_.Flush();
    if (result.ok()) result->seconds = SecondsSince(started);
    return result;
  }

 private:
  Result<JobResult> RunTables(const Functions& functions) {
    if (job_.retry_failed && job_.runs.empty()) {
      return Fail(ErrorKind::kUsage,
                  "--retry-failed needs a table of runs; give its folder as 'runs' in the "
                  "settings, or with --runs");
    }
    ARROW_RETURN_NOT_OK(Plan());
    if (job_.retry_failed) ARROW_RETURN_NOT_OK(SelectFailed());
    for (const Task& task : tasks_.all) {
      if (!task.selected) continue;
      ARROW_RETURN_NOT_OK(About(task.name, runs_.emplace_back(job_, task).Prepare(functions)));
    }
    ARROW_RETURN_NOT_OK(Share());
    if (observer_.planned) observer_.planned(runs_.size());
    has_begun_ = true;
    Status status = RunThoseOfSlot();
    if (status.ok()) status = RunTheOthers();
    if (context_.cancellation().requested()) return Interrupted();
    ARROW_RETURN_NOT_OK(status);
    return Gather();
  }

  Status SelectFailed() {
    ARROW_ASSIGN_OR_RAISE(const delta::Table runs, OpenRuns(job_));
    ARROW_ASSIGN_OR_RAISE(const RunsDigest digest, RunsDigest::Of(runs, context_.cancellation()));
    for (Task& task : tasks_.all) {
      const RunRecord* last = digest.LastOf(job_.name, DisplayName(task.to), task.name);
      task.selected &= last != nullptr && last->failed();
    }
    if (std::ranges::none_of(tasks_.all, &Task::selected)) {
      context_.Notice(job_.select.empty() ? "no table failed in its last attempt"
                                          : "no selected table failed in its last attempt");
    }
    return Status::OK();
  }

  bool UsesSlot(const Task& task) const {
    return !task.spec->copy_mode && task.spec->load.detect == history::Detect::kLog &&
           job_.source.engine == db::Engine::kPostgres;
  }

  Status Interrupted() const {
    if (synced_ == 0 || job_.dry_run) return CancelledError();
    return Fail(ErrorKind::kCancelled, "interrupted after {} of {} had been synced", synced_,
                Counted(std::ssize(runs_), "table"));
  }

  Status InListingTime(const std::function<Status(Context&)>& list) {
    const std::optional<int64_t> timeout_ms = ListingTimeoutMs(job_);
    Context& own = listings_.emplace_back();
    const StopScope scope(&own.cancellation());
    watchdog_.Watch(own.cancellation(), timeout_ms);
    const Status status = list(own);
    watchdog_.Forget(own.cancellation());
    for (const std::string& notice : own.notices()) context_.Notice(notice);
    ARROW_RETURN_NOT_OK(context_.cancellation().Check());
    if (!own.cancellation().requested()) return status;
    return Fail(ErrorKind::kUnavailable,
                "listing the tables timed out after {:g} s; check the server, or raise 'timeout'",
                static_cast<double>(timeout_ms.value_or(0)) / 1000);
  }

  Status Plan() {
    std::optional<std::chrono::milliseconds> snapshot_age;
    if (MaySnapshotBeShared(job_)) snapshot_age.emplace(job_.snapshot_age_ms);
    source_pool_ = std::make_shared<db::Pool>(snapshot_age);
    for (int attempts = 1;; ++attempts) {
      const Status status = InListingTime(
          [&](Context& own) { return PlanTasks(job_, source_pool_, own).Value(&tasks_); });
      if (!IsKind(status, ErrorKind::kUnavailable) || attempts > job_.retry_count) return status;
      ARROW_RETURN_NOT_OK(PauseToRetry(job_, attempts, context_.cancellation()));
    }
  }

  /// A permit stands for one connection to each end, one thread, and an equal part of the memory.
  Status Share() {
    // One connection holds the shared snapshot.
    const int connections =
        job_.connections.value_or(kDefaultConnections) - (MaySnapshotBeShared(job_) ? 1 : 0);
    ARROW_ASSIGN_OR_RAISE(const Budget budget, Budget::Make(job_.memory_bytes, connections));
    permits_ = budget.workers();
    memory_bytes_ = budget.memory_bytes();
    const int tables = static_cast<int>(runs_.size());
    const bool one_writer = job_.target.engine == db::Engine::kSqlite;
    const int wanted = job_.max_workers.value_or(tasks_.in_turn ? 1 : permits_);
    width_ = std::max(1, std::min({one_writer ? 1 : wanted, permits_, tables}));
    const int useful = std::min(Budget().workers(), permits_);
    for (TableRun& run : runs_) {
      Attempt& attempt = run.attempt();
      const bool is_large = attempt.task.estimated_rows >= kManyRows;
      attempt.workers =
          std::min(permits_, attempt.spec().load.workers.value_or(
                                 is_large ? useful : std::clamp(permits_ / width_, 1, useful)));
      attempt.memory_bytes = memory_bytes_ / permits_ * PermitsOf(attempt);
      attempt.source_pool = source_pool_;
      attempt.target_pool = target_pool_;
    }
    return Status::OK();
  }

  int PermitsOf(const Attempt& attempt) const {
    return std::max(attempt.workers, permits_ / width_);
  }

  void Start(size_t index) {
    TableRun& run = runs_[index];
    run.Start();
    watchdog_.Watch(run.context().cancellation(), run.attempt().spec().timeout_ms);
    const std::scoped_lock lock(observer_mutex_);
    if (observer_.started) observer_.started(index, run.result().name, run.context().progress());
  }

  void Finish(size_t index, const Status& status) {
    TableRun& run = runs_[index];
    log_.Add(run.Finish(status, context_.cancellation().requested()));
    watchdog_.Forget(run.context().cancellation());
    const std::scoped_lock lock(observer_mutex_);
    if (status.ok()) ++synced_;
    if (observer_.finished) observer_.finished(index, run.result());
  }

  Status RunThoseOfSlot() {
    SlotGroup group{.workers = width_, .memory_bytes = memory_bytes_};
    std::vector<size_t> indexes;
    for (size_t i = 0; i < runs_.size(); ++i) {
      if (!UsesSlot(runs_[i].attempt().task)) continue;
      indexes.push_back(i);
      group.members.push_back(&runs_[i]);
      Start(i);
    }
    if (indexes.empty()) return Status::OK();
    for (const Task& task : tasks_.all) {
      if (!task.selected && UsesSlot(task)) group.resting.push_back(task.selector.table);
    }
    const std::vector<Status> outcomes = RunSlotGroup(job_, group, context_);
    for (size_t i = 0; i < indexes.size(); ++i) Finish(indexes[i], outcomes[i]);
    return context_.cancellation().Check();
  }

  Status RunTheOthers() {
    std::vector<size_t> indexes;
    std::vector<QueueEntry> entries;
    for (size_t i = 0; i < runs_.size(); ++i) {
      const Attempt& attempt = runs_[i].attempt();
      if (UsesSlot(attempt.task)) continue;
      indexes.push_back(i);
      entries.push_back({PermitsOf(attempt), attempt.task.place});
    }
    return RunQueue(entries, width_, permits_, context_.cancellation(),
                    [&](size_t entry, const AwaitEarlier& await_earlier) {
                      const size_t index = indexes[entry];
                      Start(index);
                      Finish(index, runs_[index].Run(await_earlier));
                    });
  }

  JobResult Gather() {
    JobResult result;
    for (TableRun& run : runs_) {
      if (run.attempt().task.from_pattern && run.result().changes.table_created)
        result.new_tables.push_back(run.result().source);
      result.tables.push_back(std::move(run.result()));
    }
    if (!job_.select.empty() || job_.retry_failed) return result;
    const Status listed = InListingTime([&](Context& own) {
      return FindVanished(job_, tasks_, target_pool_, own.cancellation())
          .Value(&result.vanished_tables);
    });
    const bool any_written = std::ranges::any_of(result.tables, [](const TableResult& table) {
      return table.failure.ok() && !table.dry_run;
    });
    if (!listed.ok() && any_written)
      context_.Notice("vanished tables were not looked for: " + UserMessage(listed));
    return result;
  }

  const Job& job_;
  const JobObserver& observer_;
  Context& context_;
  std::mutex observer_mutex_;
  std::deque<Context> listings_;  ///< They outlive the connections that they opened.
  std::shared_ptr<db::Pool> source_pool_;
  std::shared_ptr<db::Pool> target_pool_ = std::make_shared<db::Pool>();
  Tasks tasks_;
  std::deque<TableRun> runs_;
  RunLog log_{job_, context_};
  bool has_begun_ = false;
  int synced_ = 0;
  int permits_ = 1;
  int width_ = 1;  ///< Tables at once.
  int64_t memory_bytes_ = 0;
  Watchdog watchdog_{context_.cancellation()};
};

}  // namespace

Result<JobResult> RunJob(const Job& job, const Functions& functions, const JobObserver& observer,
                         Context& context) {
  return CatchExceptions([&] { return JobRun(job, observer, context).Run(functions); });
}

}  // namespace lakefeed::sync
