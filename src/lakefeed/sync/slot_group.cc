#include "lakefeed/sync/slot_group.h"

#include <numeric>
#include <utility>

#include "lakefeed/history/shared_slot.h"
#include "lakefeed/history/slots.h"
#include "lakefeed/sync/history_load.h"

namespace lakefeed::sync {
namespace {

Result<std::string> SlotOf(const Job& job) {
  if (!job.slot.empty()) return job.slot;
  ARROW_ASSIGN_OR_RAISE(const auto root,
                        storage::OpenStorage(job.target.locator, job.target.storage_options));
  return history::OwnSlotName(*root);
}

/// One attempt for the members that are `due`.
Status RunRound(const Job& job, const SlotGroup& group, const std::vector<size_t>& due,
                std::vector<Status>& outcomes, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const std::string slot, SlotOf(job));
  std::vector<history::LoadOptions> tables;
  std::vector<Context*> contexts;
  history::SlotPolicy policy{.resting = group.resting};
  // A retry of some tables cannot move the slot, and the round of all has seen to the limit.
  if (due.size() == group.members.size()) policy.max_retained_bytes = job.max_retained_wal_bytes;
  for (size_t i = 0; i < group.members.size(); ++i) {
    TableRun& run = *group.members[i];
    if (!Contains(due, i)) {
      policy.resting.push_back(run.attempt().task.selector.table);
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(history::LoadOptions options, LoadOptionsFor(run.attempt()));
    options.log.slot = slot;
    options.workers = group.workers;
    options.memory_bytes = group.memory_bytes;
    tables.push_back(std::move(options));
    contexts.push_back(&run.context());
  }
  const auto loads = history::LoadThroughSlot(tables, contexts, policy, context);
  for (size_t i = 0; i < due.size(); ++i)
    outcomes[due[i]] = Record(group.members[due[i]]->attempt(), loads[i]);
  return Status::OK();
}

}  // namespace

std::vector<Status> RunSlotGroup(const Job& job, const SlotGroup& group, Context& context) {
  std::vector<Status> outcomes(group.members.size());
  std::vector<size_t> due(outcomes.size());
  std::iota(due.begin(), due.end(), 0);
  for (int attempts = 1;; ++attempts) {
    for (const size_t member : due) group.members[member]->BeginAttempt();
    const Status shared =
        CatchExceptions([&] { return RunRound(job, group, due, outcomes, context); });
    for (const size_t member : shared.ok() ? std::vector<size_t>() : due) outcomes[member] = shared;
    std::erase_if(due, [&](size_t member) {
      return !group.members[member]->IsWorthRetrying(outcomes[member]);
    });
    if (due.empty() || !PauseToRetry(job, attempts, context.cancellation()).ok()) return outcomes;
    for (const size_t member : due) group.members[member]->NoteRetry(outcomes[member]);
  }
}

}  // namespace lakefeed::sync
