#include "lakefeed/sync/table_run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "lakefeed/core/random.h"
#include "lakefeed/core/stop_scope.h"
#include "lakefeed/history/format/stored_masks.h"
#include "lakefeed/sync/copy/copy.h"
#include "lakefeed/sync/history_load.h"
#include "lakefeed/sync/lake/sql_types.h"
#include "lakefeed/sync/plan/names.h"
#include "lakefeed/sync/rows/columns.h"
#include "lakefeed/sync/upkeep.h"

namespace lakefeed::sync {
namespace {

TableResult Untouched(const Job& job, const Task& task) {
  const TableSpec& spec = *task.spec;
  return {.name = task.name,
          .source = task.source,
          .destination = task.destination,
          .mode = std::string(spec.copy_mode ? kCopyModeNames[static_cast<size_t>(*spec.copy_mode)]
                                             : ModeName(spec.load.mode)),
          .dry_run = job.dry_run};
}

Status CheckOptions(const Job& job, const TableSpec& spec) {
  const StringMap& masks = spec.load.shape.masks;
  if (std::ranges::any_of(masks, [](const auto& mask) { return mask.second == "hash"; }))
    ARROW_RETURN_NOT_OK(history::MaskKey(spec.load.mask_key));
  const std::string& cursor = spec.incremental.column;
  const bool masks_cursor = std::ranges::any_of(masks, [&](const auto& mask) {
    const StringMap& renames = spec.load.shape.renames;
    return !cursor.empty() && history::ParseMask(mask.second) &&
           (FindName({mask.first, ValueFor(renames, mask.first)}, cursor) ||
            FindName({ValueFor(renames, cursor)}, mask.first));
  });
  if (masks_cursor) {
    return Fail(ErrorKind::kUsage,
                "'{}' is masked, but its watermark would show a value; choose another "
                "incremental_column",
                cursor);
  }
  for (const auto& [column, type] : job.target.engine ? StringMap() : spec.type_overrides)
    ARROW_RETURN_NOT_OK(About("type_overrides of " + column, DeltaTypeForSql(type).status()));
  return Status::OK();
}

}  // namespace

TableRun::TableRun(const Job& job, const Task& task)
    : result_(Untouched(job, task)),
      attempt_{.job = job, .task = task, .result = result_, .context = context_} {}

Status TableRun::Prepare(const Functions& functions) {
  const TableSpec& spec = attempt_.spec();
  if ((!spec.transform.empty() && !functions.transform) ||
      (!spec.on_batch.empty() && !functions.on_batch)) {
    return Fail(ErrorKind::kUsage, "it names a function, so it must be run by the Python package");
  }
  if (!spec.transform.empty()) {
    ARROW_ASSIGN_OR_RAISE(attempt_.transform,
                          functions.transform(spec.transform, spec.transform_takes_arrow));
  }
  if (!spec.on_batch.empty() && !attempt_.job.dry_run) {
    ARROW_ASSIGN_OR_RAISE(attempt_.on_batch, functions.on_batch(spec.on_batch));
  }
  return CheckOptions(attempt_.job, spec);
}

void TableRun::BeginAttempt() {
  attempt_started_ = std::chrono::steady_clock::now();
  const int attempts = result_.attempts;
  result_ = Untouched(attempt_.job, attempt_.task);
  result_.attempts = attempts + 1;
}

Status TableRun::RunOnce() {
  BeginAttempt();
  return CatchExceptions([&]() -> Status {
    if (const auto mode = attempt_.spec().copy_mode) {
      const Status copied = Copy(attempt_, *mode);
      return attempt_.spec().load.shape.masks.empty() ? copied
                                                      : history::WithoutQuotedValues(copied);
    }
    ARROW_ASSIGN_OR_RAISE(const history::LoadOptions options, LoadOptionsFor(attempt_));
    return Record(attempt_, history::Load(options, context_));
  });
}

// After a commit that may have landed, only a load can tell whether to write again.
bool TableRun::IsWorthRetrying(const Status& failure) const {
  if (failure.ok() || result_.attempts > attempt_.job.retry_count) return false;
  if (IsKind(failure, ErrorKind::kCommitUnknown)) return !attempt_.spec().copy_mode;
  return IsKind(failure, ErrorKind::kUnavailable) || IsWorthRestarting(KindOf(failure));
}

Status TableRun::Run(const AwaitEarlier& await_earlier) {
  const StopScope scope(&context_.cancellation());
  const Job& job = attempt_.job;
  bool in_turn =
      !job.target.engine || job.target.engine == db::Engine::kSqlite || job.max_workers == 1;
  while (true) {
    const Status status = RunOnce();
    if (status.ok() || context_.cancellation().requested()) return status;
    // The rows that it refers to may be on their way, from a table that the job has earlier.
    if (!in_turn && !IsKind(status, ErrorKind::kCommitUnknown) &&
        Lower(status.message()).find("foreign key") != std::string::npos) {
      in_turn = true;
      NoteOutcome(status);
      await_earlier();
      continue;
    }
    if (!IsWorthRetrying(status)) return status;
    NoteRetry(status);
    ARROW_RETURN_NOT_OK(PauseToRetry(job, result_.attempts, context_.cancellation()));
  }
}

RunRecord TableRun::BlankRecord() const {
  return {.entry = result_.name,
          .source = result_.source,
          .destination = DisplayName(attempt_.task.to),
          .mode = result_.mode};
}

void TableRun::NoteOutcome(const Status& status) {
  RunRecord& record = records_.emplace_back(BlankRecord());
  const auto& load = result_.load;
  const bool changed = load ? load->kind != history::LoadKind::kNone
                            : result_.rows_written + result_.rows_soft_deleted > 0;
  record.Conclude(status, changed, result_.attempts > 0 ? SecondsSince(attempt_started_) : 0);
  record.attempt = result_.attempts;
  record.rows_read = result_.rows_read;
  if (!status.ok()) return;
  record.rows_written = result_.rows_written;
  record.version = result_.version;
  if (!load) return;
  record.inserted = load->inserted;
  record.updated = load->updated;
  record.deleted = load->deleted;
  record.live_rows = load->rows;
}

void TableRun::NoteRetry(const Status& failure) {
  context_.Notice("tried again after: " + UserMessage(failure));
  NoteOutcome(failure);
}

std::vector<RunRecord> TableRun::Finish(const Status& status, bool job_stopped) {
  has_finished_ = true;
  result_.failure = status;
  if (!status.ok() && !IsKind(status, ErrorKind::kCommitUnknown)) {
    result_.rows_written = 0;
    result_.changes = {};
    if (context_.cancellation().requested() && !job_stopped) {
      result_.failure = Fail(ErrorKind::kFailed,
                             "it timed out after {:g} s, and was left as it was; raise its timeout",
                             static_cast<double>(attempt_.spec().timeout_ms.value_or(0)) / 1000);
    }
  }
  NoteOutcome(result_.failure);
  if (status.ok() && !job_stopped) {
    const StopScope scope(&context_.cancellation());
    for (RunRecord& record : KeepUp(attempt_, BlankRecord())) records_.push_back(std::move(record));
  }
  result_.duration_seconds = SecondsSince(started_);
  result_.notices = context_.notices();
  return std::move(records_);
}

Status PauseToRetry(const Job& job, int attempts, const Cancellation& cancellation) {
  constexpr double kLongestMs = 300'000;
  const auto first_ms = static_cast<double>(job.retry_delay_ms);
  const double full_ms =
      std::min(std::ldexp(first_ms, attempts - 1), std::max(first_ms, kLongestMs));
  // Tables that failed together should not return together.
  const double share = 0.5 + (static_cast<double>(RandomWord()) * 0x1p-65);
  return cancellation.Sleep(std::chrono::milliseconds(std::llround(full_ms * share)));
}

}  // namespace lakefeed::sync
