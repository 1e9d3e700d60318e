#include "lakefeed/history/log/slot_loader.h"

#include <algorithm>
#include <future>
#include <utility>

#include "lakefeed/core/parallel.h"
#include "lakefeed/core/stop_scope.h"
#include "lakefeed/history/slots.h"

namespace lakefeed::history {
namespace {

constexpr int64_t kSmallestBatchBytes = 32 * kKiB;

int64_t MemoryOf(const Budget& budget) { return 4 * budget.shared_table_bytes(); }

bool IsUnsettled(const Feed& feed) { return feed.standing() != Standing::kCurrent; }

}  // namespace

Status CheckTogether(std::span<const LoadOptions> tables) {
  if (tables.empty()) return Fail(ErrorKind::kUsage, "give at least one table");
  const LoadOptions& first = tables.front();
  const bool by_log = UsesSlot(first);
  if (by_log && tables.size() > 1 && first.log.slot.empty())
    return Fail(ErrorKind::kUsage, "tables that share a slot need its name; add --slot");
  for (const LoadOptions& table : tables) {
    if (UsesSlot(table) != by_log ||
        (by_log && (table.source != first.source || table.log.slot != first.log.slot ||
                    table.dry_run != first.dry_run))) {
      return Fail(ErrorKind::kUsage,
                  "tables that share a slot need the same source, --detect, --slot and --dry-run");
    }
  }
  return Status::OK();
}

void SlotLoader::Member::Record(Status status) {
  failure = std::move(status);
  has_failed = !failure.ok();
}

SlotLoader::SlotLoader(std::span<const LoadOptions> tables, Context& context)
    : options_(tables.front()), context_(context) {
  for (const LoadOptions& options : tables) members_.emplace_back(options, context);
}

SlotLoader::SlotLoader(std::span<const LoadOptions> tables, std::span<Context* const> contexts,
                       const SlotPolicy& policy, Context& context)
    : options_(tables.front()), context_(context), policy_(&policy) {
  for (size_t i = 0; i < tables.size(); ++i) members_.emplace_back(tables[i], *contexts[i]);
}

void SlotLoader::StopIfUnwanted() {
  bool any_cancelled = false;
  bool any_waiting = false;
  for (Member& member : members_) {
    if (context_.cancellation().requested()) member.context.cancellation().Request();
    const bool cancelled = member.context.cancellation().requested();
    any_cancelled |= cancelled && !member.has_failed;
    any_waiting |= !cancelled && !member.has_failed;
  }
  if (any_cancelled && !any_waiting) stop_.Request();
}

std::vector<db::LoggedTablePtr> SlotLoader::TablesOf(const Members& members) {
  std::vector<db::LoggedTablePtr> tables;
  for (const Member* member : members) tables.push_back(member->feed.logged_table());
  return tables;
}

Status SlotLoader::ForEach(const Members& members, const std::function<Status(Member&)>& step) {
  int lanes = 1;
  if (policy_ != nullptr && !members.empty()) {
    ARROW_ASSIGN_OR_RAISE(const Budget all, Budget::Make(options_.memory_bytes, options_.workers));
    lanes = static_cast<int>(std::min<int64_t>(all.workers(), std::ssize(members)));
    for (Member* member : members) {
      member->options.memory_bytes = MemoryOf(all) / lanes;
      member->options.workers = all.workers() / lanes;
      member->options.workers_is_limit |= lanes > 1 || !options_.workers;
    }
  }
  return RunTasks(members.size(), lanes, Cancellation(), [&](int, size_t index) {
    Member& member = *members[index];
    const Cancellation stop(&member.context.cancellation(), StopScope::Current());
    const StopScope scope(&stop);
    member.Record(CatchExceptions([&] { return step(member); }));
    return Status::OK();
  });
}

SlotLoader::Members SlotLoader::Select(const std::function<bool(const Feed&)>& wanted) {
  Members selected;
  for (Member& member : members_) {
    if (member.failure.ok() && (!wanted || wanted(member.feed))) selected.push_back(&member);
  }
  return selected;
}

void SlotLoader::AttemptWithRestarts(Interval interval) {
  for (Member& member : members_) member.Record(Status::OK());
  for (int attempts = 1;; ++attempts) {
    const Status shared = CatchExceptions([&] { return Attempt(interval); });
    Status restart;
    for (Member& member : members_) {
      member.Record(member.feed.Shown(member.failure & shared));
      if (member.failure.ok()) continue;
      member.feed.Reset(member.failure);
      if (IsWorthRestarting(KindOf(member.failure))) restart = member.failure;
    }
    if (log_ && !in_use_) std::ignore = log_->Undo();
    if (Select().size() < members_.size()) log_.reset();
    if (!PauseToRestart(restart, attempts, context_)) break;
    for (Member& member : members_) {
      if (IsWorthRestarting(KindOf(member.failure))) member.Record(Status::OK());
    }
  }
}

std::vector<Result<LoadResult>> SlotLoader::Advance(Interval interval) {
  AttemptWithRestarts(interval);
  if (policy_ != nullptr && policy_->max_retained_bytes && roster_ &&
      !context_.cancellation().requested()) {
    const Status limited = LimitRetention(*policy_->max_retained_bytes);
    if (!limited.ok()) context_.Notice("the slot's log could not be limited: " + limited.message());
  }
  std::vector<Result<LoadResult>> results;
  results.reserve(members_.size());
  for (Member& member : members_) {
    results.push_back(member.failure.ok() ? Result(member.feed.TakeResult()) : member.failure);
  }
  return results;
}

Status SlotLoader::Attempt(Interval interval) {
  std::optional<int64_t> end;
  while (true) {
    ARROW_RETURN_NOT_OK(Prepare(Select(), ""));
    if (Select().empty()) return Status::OK();
    if (!Select(IsUnsettled).empty()) return Resynchronise();
    if (!interval && !end) {
      ARROW_ASSIGN_OR_RAISE(end, log_->End());
    }
    ARROW_RETURN_NOT_OK(ReadAndCommit(Select(), {.position = end, .time = interval}));
    Acknowledge();
    const auto is_behind = [&](const Feed& feed) {
      return IsUnsettled(feed) || feed.position() < end;
    };
    if (Select(is_behind).empty()) return Status::OK();
  }
}

Status SlotLoader::Connect(const Cancellation& stop) {
  ARROW_ASSIGN_OR_RAISE(slot_, options_.log.slot.empty()
                                   ? SlotOfTarget(options_.target, options_.storage_options)
                                   : options_.log.slot);
  acknowledged_ = 0;
  return db::OpenChangeLog(options_.source, slot_, stop).Value(&log_);
}

Status SlotLoader::Prepare(const Members& members, const std::string& snapshot) {
  std::future<Status> connected;
  if (!log_) connected = std::async(std::launch::async, [this] { return Connect(stop_); });
  ARROW_RETURN_NOT_OK(ForEach(members, [&](Member& member) {
    ARROW_RETURN_NOT_OK(member.feed.Open(snapshot));
    member.name = member.feed.logged_table()->name;
    return Status::OK();
  }));
  Members opened = members;
  const auto drop_failed = [&] {
    std::erase_if(opened, [](const Member* member) { return !member->failure.ok(); });
  };
  drop_failed();
  const bool alters = snapshot.empty() && !options_.dry_run;
  if (opened.empty() && (policy_ == nullptr || !alters)) return Status::OK();
  if (connected.valid()) ARROW_RETURN_NOT_OK(connected.get());
  if (alters) {
    if (policy_ != nullptr) {
      if (!roster_) ARROW_RETURN_NOT_OK(SettleRoster());
    } else if (opened.size() == members_.size()) {
      ARROW_RETURN_NOT_OK(CheckSoleUser(TablesOf(opened)));
    }
    ARROW_RETURN_NOT_OK(Enrol(opened));
    drop_failed();
  }
  ARROW_ASSIGN_OR_RAISE(const db::SlotState state, log_->Inspect(TablesOf(opened)));
  acknowledged_ = std::max(acknowledged_, state.oldest.value_or(0));
  ARROW_RETURN_NOT_OK(ForEach(opened, [&](Member& member) {
    const auto index = std::ranges::find(opened, &member) - opened.begin();
    member.feed.Judge(slot_, state, state.coverage[index]);
    const bool lost = member.feed.standing() == Standing::kLost;
    member.needs_from = lost ? INT64_MAX : member.feed.committed_position();
    return Status::OK();
  }));
  for (const Member* member : opened) in_use_ |= member->needs_from != INT64_MAX;
  return Status::OK();
}

Status SlotLoader::SettleRoster() {
  JobTables job{.resting = policy_->resting};
  for (Member& member : members_) {
    const LoadOptions& options = member.options;
    if (member.name.empty()) {
      ARROW_ASSIGN_OR_RAISE(member.name, log_->NameOf(options.selector.table));
    }
    job.loaded.push_back(member.name);
    if (const auto target = storage::OpenStorage(options.target, options.storage_options);
        target.ok())
      job.target_ids.push_back(TargetId(**target));
    job.records_slot |= member.failure.ok() && RecordedSlot(member.feed.table()) == slot_;
    job.takes_over |= options.accept_changes;
  }
  if (!job.records_slot) ARROW_RETURN_NOT_OK(CheckNotForeign(*log_, slot_, TablesOf(Select())));
  ARROW_ASSIGN_OR_RAISE(roster_, SlotRoster::Settle(*log_, slot_, job, context_));
  for (Member& member : members_) {
    if (roster_ && !roster_->MayServe(member.name)) member.needs_from = INT64_MAX;
  }
  return Status::OK();
}

// One table that cannot be published must not keep the others out.
Status SlotLoader::Enrol(const Members& members) {
  if (members.empty()) return Status::OK();
  const Status status = log_->Enrol(TablesOf(members));
  if (members.size() == 1 || !IsKind(status, ErrorKind::kUsage)) ARROW_RETURN_NOT_OK(status);
  for (Member* member : status.ok() ? Members() : members)
    member->Record(log_->Enrol(TablesOf({member})));
  if (roster_) roster_->Sign(*log_);
  return Status::OK();
}

// Acknowledging would discard the changes of a table whose position we do not know.
Status SlotLoader::CheckSoleUser(std::span<const db::LoggedTablePtr> tables) {
  ARROW_ASSIGN_OR_RAISE(const Names others, log_->OtherTables(tables));
  const bool own_name = slot_ == OwnSlotName(*members_.front().feed.table().storage());
  const bool recorded = std::ranges::any_of(
      members_, [&](const Member& member) { return RecordedSlot(member.feed.table()) == slot_; });
  if (others.empty())
    return own_name || recorded ? Status::OK() : CheckNotForeign(*log_, slot_, tables);
  if (!own_name || !recorded) {
    return Fail(ErrorKind::kUsage,
                "the slot {0} also serves {1}; load those in the same call, give another --slot, "
                "or take each out with: lakefeed drop-slot SOURCE --slot {0} --table TABLE",
                slot_, Join(others));
  }
  // In a target's own slot, they are tables that it was loaded from before.
  for (const std::string& other : others)
    ARROW_RETURN_NOT_OK(log_->Dismiss(other, db::kLockPatience));
  return Status::OK();
}

Status SlotLoader::ReadAndCommit(const Members& members, db::LogLimits limits) {
  ARROW_ASSIGN_OR_RAISE(const Budget budget, Budget::Make(options_.memory_bytes, options_.workers));
  const auto spill = std::make_shared<Spill>(budget.spill_bytes());
  std::vector<db::LogReader> prepared(members.size());
  ARROW_RETURN_NOT_OK(ForEach(members, [&](Member& member) {
    const auto index = std::ranges::find(members, &member) - members.begin();
    return member.feed.BeginReplay(*log_, spill).Value(&prepared[index]);
  }));
  Members reading;
  std::vector<db::LogReader> readers;
  for (size_t i = 0; i < members.size(); ++i) {
    Member* member = members[i];
    if (!member->failure.ok()) continue;
    prepared[i].take = [&readers, member, index = readers.size(),
                        take = std::move(prepared[i].take)](db::ChangeBatch batch) {
      if (member->failure.ok()) member->Record(member->context.cancellation().Check());
      if (member->failure.ok()) member->Record(take(std::move(batch)));
      readers[index].stuck |= !member->failure.ok();
      return Status::OK();
    };
    member->context.progress().Begin("Reading the log", 0);
    reading.push_back(member);
    readers.push_back(std::move(prepared[i]));
  }
  if (readers.empty()) return Status::OK();
  limits.bytes = options_.log.commit_bytes;
  // Each table buffers its own changes, so only their sum can be bounded.
  if (policy_ != nullptr && readers.size() > 1)
    limits.bytes = std::min(limits.bytes, MemoryOf(budget) / 2);
  if (options_.dry_run) limits.bytes = INT64_MAX;
  limits.batch_bytes = std::max(kSmallestBatchBytes, budget.batch_bytes() / std::ssize(readers));
  ARROW_RETURN_NOT_OK(log_->Read(readers, limits));

  // Quiet tables must not keep the slot near its limit, unless resting ones do so anyway.
  const bool can_move = policy_ != nullptr && roster_ && !roster_->has_resting();
  const int64_t idle_bytes =
      (can_move ? policy_->max_retained_bytes : std::nullopt).value_or(INT64_MAX) / 2;
  return ForEach(reading, [&](Member& member) {
    ARROW_RETURN_NOT_OK(member.failure);
    ARROW_RETURN_NOT_OK(member.context.cancellation().Check());
    const auto index = std::ranges::find(reading, &member) - reading.begin();
    ARROW_RETURN_NOT_OK(member.feed.Commit(readers[index], idle_bytes));
    member.needs_from = member.feed.committed_position();
    return Status::OK();
  });
}

// The log is replayed up to the snapshot first, so that the states in between are not lost.
Status SlotLoader::Resynchronise() {
  db::LogSnapshot snapshot;
  if (!options_.dry_run) {
    context_.progress().Begin("Waiting for running transactions", 0);
    ARROW_ASSIGN_OR_RAISE(snapshot, log_->TakeSnapshot());
  }
  const auto can_replay = [&](const Feed& feed) {
    return feed.standing() != Standing::kLost && feed.position() < snapshot.position;
  };
  while (!Select(can_replay).empty()) {
    ARROW_RETURN_NOT_OK(Prepare(Select(can_replay), snapshot.id));
    ARROW_RETURN_NOT_OK(ReadAndCommit(Select(can_replay), {.position = snapshot.position}));
  }
  log_->Pause();
  const Members unsettled = Select(IsUnsettled);
  ARROW_RETURN_NOT_OK(ForEach(unsettled, [&](Member& member) {
    const Status status = member.feed.Compare(snapshot);
    if (status.ok()) member.needs_from = snapshot.position;
    if (IsKind(status, ErrorKind::kCommitUnknown))
      member.needs_from = std::min(member.needs_from, snapshot.position);
    return status;
  }));
  for (const Member* member : unsettled) in_use_ |= member->needs_from != INT64_MAX;
  log_->ReleaseSnapshot();
  Acknowledge(snapshot.position);
  return Status::OK();
}

// The commits have landed, so a failure here only leaves the acknowledgement to the next round.
void SlotLoader::Acknowledge(int64_t at_most) {
  int64_t position = at_most;
  for (const Member& member : members_) {
    // Only a job knows that the slot has no other tables than its own.
    if (policy_ == nullptr && !member.failure.ok()) return;
    position = std::min(position, member.needs_from);
  }
  if (options_.dry_run || position <= acknowledged_ || position == INT64_MAX ||
      (roster_ && roster_->has_resting()))
    return;
  if (log_->Acknowledge(position).ok()) acknowledged_ = position;
}

// A table that has left finds a gap when it comes back, even if it could not be taken out.
Status SlotLoader::LimitRetention(int64_t limit) {
  if (stop_.requested()) log_.reset();
  if (!log_) ARROW_RETURN_NOT_OK(Connect(context_.cancellation()));
  ARROW_ASSIGN_OR_RAISE(const db::SlotState state, log_->Inspect({}));
  if (!state.oldest || state.newest - *state.oldest <= limit) return Status::OK();
  const std::string excess =
      fmt::format("the slot {} keeps {} of log, and the limit is {}", slot_,
                  FormatSize(state.newest - *state.oldest), FormatSize(limit));
  if (roster_ && roster_->has_resting()) {
    context_.Notice(excess + "; run the job with all its tables");
    return Status::OK();
  }
  for (Member& member : members_) {
    if (member.failure.ok() || state.newest - member.needs_from <= limit) continue;
    if (!member.name.empty()) std::ignore = log_->Dismiss(member.name, kDismissPatience);
    member.needs_from = INT64_MAX;
    member.context.Notice(
        fmt::format("{}, so {} has left it; its next load will compare every row, and miss the "
                    "states in between",
                    excess, member.name.empty() ? member.options.selector.table : member.name));
  }
  Acknowledge(state.newest);
  return Status::OK();
}

}  // namespace lakefeed::history
