#include "lakefeed/sync/upkeep.h"

#include <algorithm>
#include <chrono>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/maintain/optimize.h"
#include "lakefeed/delta/maintain/vacuum.h"
#include "lakefeed/history/care/chore.h"
#include "lakefeed/history/index/manifest.h"
#include "lakefeed/history/load/current_table.h"
#include "lakefeed/history/takeover/target.h"
#include "lakefeed/sync/plan/names.h"

namespace lakefeed::sync {
namespace {

/// When each step last succeeded. Without it they only run early.
std::string TimesPath() { return history::kCacheFolder + "/upkeep"; }

// A daily job that starts a moment earlier than the day before must not skip a day.
bool IsDue(int64_t last_ms, int64_t every_ms) {
  const int64_t since_ms = NowMillis() - last_ms;
  return since_ms < 0 || since_ms >= every_ms - (every_ms / 20);
}

class Keeper {
 public:
  Keeper(const Attempt& attempt, const RunRecord& blank) : attempt_(attempt), blank_(blank) {}

  Status Run(std::vector<RunRecord>& records) {
    ARROW_ASSIGN_OR_RAISE(budget_, attempt_.budget());
    ARROW_ASSIGN_OR_RAISE(const history::Target target, history::FindTarget(location_, options_));
    storage_ = target.storage;
    Json times = ParseJson(storage_->Read(TimesPath()).ValueOr(""));
    if (!times.is_object()) times = Json::object();
    const auto step = [&](const char* name, std::optional<int64_t> every_ms,
                          Result<bool> (Keeper::*work)(RunRecord&)) {
      if (!every_ms || !IsDue(IntMember(times, name).value_or(0), *every_ms)) return;
      const auto started = std::chrono::steady_clock::now();
      const int64_t started_ms = NowMillis();
      RunRecord& record = records.emplace_back(blank_);
      record.step = name;
      const Result<bool> changed = CatchExceptions([&] { return (this->*work)(record); });
      record.Conclude(changed.status(), changed.ValueOr(false), SecondsSince(started));
      if (changed.ok()) times[name] = started_ms;
      if (!changed.ok())
        context_.Notice(fmt::format("{} failed: {}", name, UserMessage(changed.status())));
    };
    step("prune", upkeep_.prune_every_ms, &Keeper::Prune);
    step("optimize", upkeep_.optimize_every_ms, &Keeper::Optimize);
    step("vacuum", upkeep_.vacuum_every_ms, &Keeper::Vacuum);
    if (records.empty()) return Status::OK();
    return storage_->Put(TimesPath(), DumpJson(times), storage::Durability::kCache);
  }

 private:
  Result<bool> Prune(RunRecord& record) {
    const int64_t before = NowMicros() - (std::min(upkeep_.prune_age_ms, NowMillis()) * 1000);
    ARROW_ASSIGN_OR_RAISE(
        const history::ChoreResult result,
        Perform(history::PruneBefore(before), {location_, options_, budget_}, context_));
    record.version = result.version;
    record.deleted = result.rows_removed;
    return result.rows_removed > 0;
  }

  Result<bool> Optimize(RunRecord& record) {
    ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::Table::Open(storage_));
    const delta::ChangeOptions change{.budget = budget_,
                                      .target_file_bytes = attempt_.spec().load.target_file_bytes};
    ARROW_ASSIGN_OR_RAISE(
        const delta::Outcome outcome,
        delta::Optimize(table, {upkeep_.sort_by, upkeep_.z_order_by, "", change}, context_));
    ARROW_ASSIGN_OR_RAISE(const auto followers, CurrentTablesOf(table));
    for (const delta::Table& current : followers)
      ARROW_RETURN_NOT_OK(delta::Optimize(current, {.change = change}, context_));
    record.version = outcome.table.version();
    return outcome.committed;
  }

  // A retention that the job spells out is meant, even below the table's own.
  Result<bool> Vacuum(RunRecord& record) {
    ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::Table::Open(storage_));
    ARROW_ASSIGN_OR_RAISE(std::vector<delta::Table> tables, CurrentTablesOf(table));
    tables.push_back(table);
    bool changed = false;
    for (const delta::Table& each : tables) {
      ARROW_ASSIGN_OR_RAISE(
          const delta::VacuumResult result,
          delta::Vacuum(each, {.retain_ms = upkeep_.vacuum_retain_ms, .force = true}, context_));
      changed |= !result.files.empty();
    }
    record.version = table.version();
    return changed;
  }

  Result<std::vector<delta::Table>> CurrentTablesOf(const delta::Table& table) const {
    const auto history = history::HistoryTable::From(table);
    if (!history.ok()) return std::vector<delta::Table>();
    return history::TendCurrentTables({budget_, context_}, *history);
  }

  const Attempt& attempt_;
  const RunRecord& blank_;
  const Upkeep& upkeep_ = attempt_.spec().upkeep;
  Context& context_ = attempt_.context;
  const StringMap& options_ = attempt_.job.target.storage_options;
  std::string location_ = LocationOf(attempt_.job.target.locator, attempt_.task.to);
  Budget budget_;
  storage::StoragePtr storage_;
};

}  // namespace

std::vector<RunRecord> KeepUp(const Attempt& attempt, const RunRecord& blank) {
  const Upkeep& upkeep = attempt.spec().upkeep;
  std::vector<RunRecord> records;
  if (attempt.job.dry_run ||
      !(upkeep.prune_every_ms || upkeep.optimize_every_ms || upkeep.vacuum_every_ms))
    return records;
  const Status status = CatchExceptions([&] { return Keeper(attempt, blank).Run(records); });
  if (!status.ok()) attempt.context.Notice("its upkeep failed: " + UserMessage(status));
  return records;
}

}  // namespace lakefeed::sync
