#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/history/format/history_table.h"
#include "lakefeed/history/index/manifest.h"
#include "lakefeed/history/views/current.h"
#include "lakefeed/sync/plan/names.h"
#include "lakefeed/sync/root/commands.h"
#include "lakefeed/sync/root/root.h"
#include "lakefeed/sync/runs/digest.h"

namespace lakefeed::sync {
namespace {

/// A load that finds no change leaves no trace, so this can only tell of the others.
Result<TableRuns> RunsInLog(const history::HistoryTable& history, Context& context) {
  constexpr int64_t kCommitsRead = 2 * kRecentRuns;
  ARROW_ASSIGN_OR_RAISE(const std::vector<Json> commits, history.table.History(kCommitsRead));
  TableRuns runs;
  for (const Json& commit : commits) {
    if (!StringMember(Member(commit, "operationParameters"), "loadKind") ||
        runs.recent_changes.size() == kRecentRuns)
      continue;
    int64_t changes = 0;
    for (const char* metric : {"numInsertedRows", "numUpdatedRows", "numDeletedRows"}) {
      changes += ParseNumber<int64_t>(
                     StringMember(Member(commit, "operationMetrics"), metric).value_or(""))
                     .value_or(0);
    }
    runs.recent_changes[IntMember(commit, "version").value_or(0)] = changes;
    const int64_t time_ms =
        std::clamp<int64_t>(IntMember(commit, "timestamp").value_or(0), 0, kMaxMicros / 1000);
    runs.last.finished_micros = std::max(runs.last.finished_micros, time_ms * 1000);
  }
  // The loads may have left the log, as they do with an erasure.
  if (runs.recent_changes.empty() && !history.settings.mirror) {
    ARROW_ASSIGN_OR_RAISE(const history::Era era,
                          FindEra({Budget(), context}, history, kMaxMicros));
    runs.last.finished_micros = era.until;
  }
  const auto manifest = history::ReadManifest(history.table, history.settings.key);
  if (manifest) runs.last.live_rows = manifest->facts.live_rows;
  if (runs.last.finished_micros > 0) runs.last_success = runs.last;
  return runs;
}

class StatusReport {
 public:
  StatusReport(const Root& root, std::optional<int64_t> max_age_ms, Context& context)
      : root_(root), max_age_ms_(max_age_ms), context_(context) {}

  Result<Json> Make() {
    ARROW_RETURN_NOT_OK(ReadRuns());
    std::map<std::string, const db::ListedTable*> present;
    for (const db::ListedTable& table : root_.tables())
      present[DisplayName(only_ ? *only_ : table.name)] = &table;
    Names jobs;
    for (const auto& [key, runs] : digest_.tables) {
      const std::string& destination = key.first;
      jobs.push_back(runs.last.job);
      // A table whose folder was removed has been retired.
      const bool is_there =
          is_runs_table_ || present.contains(destination) || (runs.last.failed() && !only_);
      if (is_there && IsLatestEntry(destination, runs) &&
          root_.Selects(SplitName(destination).table))
        Add(destination, runs, *digest_.LastOf(runs.last.job, destination, key.second));
    }
    for (const auto& [key, runs] : digest_.tables) present.erase(key.first);
    for (const auto& [name, table] : is_runs_table_ ? decltype(present)() : present)
      ARROW_RETURN_NOT_OK(AddFromLog(name, *table));
    for (const auto& [job, failure] : digest_.failed_jobs) {
      if (!Contains(jobs, job) && !only_) Add(fmt::format("(job {})", job), {}, failure);
    }
    if (tables_.empty()) {
      ARROW_RETURN_NOT_OK(root_.CheckNotEmpty());
      return Fail(ErrorKind::kUsage, "no job or load has written to {}", root_.location());
    }
    const bool ok =
        std::ranges::none_of(tables_, [](const Json& table) { return table["stale"] == true; });
    return Json{{"ok", ok}, {"tables", std::move(tables_)}, {"notices", context_.notices()}};
  }

 private:
  Result<bool> TryRuns(const std::string& location) {
    ARROW_ASSIGN_OR_RAISE(auto storage, storage::OpenStorage(location, root_.storage_options()));
    ARROW_ASSIGN_OR_RAISE(const delta::Table runs, delta::Table::OpenOrEmpty(std::move(storage)));
    ARROW_ASSIGN_OR_RAISE(digest_, RunsDigest::Of(runs, context_.cancellation()));
    return runs.snapshot().exists();
  }

  // One table is ROOT/table or ROOT/schema/table, unless it is a table of runs itself.
  Status ReadRuns() {
    if (!root_.is_one_table()) return TryRuns(RunsOf(root_.location())).status();
    const Result<bool> itself = TryRuns(root_.location());
    is_runs_table_ = itself.ok();
    if (!IsKind(itself.status(), ErrorKind::kUsage)) return itself.status();
    ARROW_ASSIGN_OR_RAISE(const auto storage,
                          storage::OpenStorage(root_.location(), root_.storage_options()));
    std::filesystem::path path(storage->AbsoluteLocation());
    if (!path.has_filename()) path = path.parent_path();
    db::TableName name{"", NameOfFolder(path.filename().string())};
    only_ = name;
    for (const bool in_schema : {false, true}) {
      if (in_schema) name.schema = NameOfFolder(path.filename().string());
      path = path.parent_path();
      // Above a bucket there is nothing, and the rights to one table need not reach beyond it.
      if (path.string().ends_with(':') || !TryRuns(RunsOf(path)).ValueOr(false)) continue;
      only_ = name;
      break;
    }
    return Status::OK();
  }

  /// An entry that has left its job, or was renamed, gives way to those that ran after it.
  bool IsLatestEntry(const std::string& destination, const TableRuns& runs) const {
    for (auto other = digest_.tables.lower_bound({destination, ""});
         other != digest_.tables.end() && other->first.first == destination; ++other) {
      const RunRecord& last = other->second.last;
      if (last.run_id != runs.last.run_id && last.finished_micros > runs.last.finished_micros)
        return false;
    }
    return true;
  }

  Status AddFromLog(const std::string& name, const db::ListedTable& listed) {
    const Result<delta::Table> table = root_.Open(listed);
    if (!table.ok()) {
      ARROW_RETURN_NOT_OK(context_.cancellation().Check());
      RunRecord failure;
      failure.Conclude(table.status(), /*changed=*/false, 0);
      Add(name, {}, failure);
      return Status::OK();
    }
    const auto history = history::HistoryTable::From(*table);
    if (!history.ok() || history->inherited) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const TableRuns runs, RunsInLog(*history, context_));
    Add(name, runs, runs.last);
    return Status::OK();
  }

  void Add(const std::string& name, const TableRuns& runs, const RunRecord& last) {
    const auto time = [](int64_t micros) {
      return micros > 0 ? Json(FormatInstant(micros)) : Json();
    };
    const RunRecord success = runs.last_success.value_or(RunRecord());
    const int64_t age_ms = (NowMicros() - success.finished_micros) / 1000;
    std::vector<int64_t> changes;
    changes.reserve(runs.recent_changes.size());
    for (const auto& change : runs.recent_changes) changes.push_back(change.second);
    Names upkeep_errors;
    for (const auto& [step, record] : runs.upkeep) {
      if (record.failed()) upkeep_errors.push_back(fmt::format("{}: {}", step, record.error));
    }
    tables_.push_back(
        {{"table", name},
         {"job", last.job.empty() ? Json() : Json(last.job)},
         {"failed", last.failed()},
         {"stale", max_age_ms_ && (!runs.last_success || age_ms > *max_age_ms_)},
         {"last_attempt", time(last.finished_micros)},
         {"last_success", time(success.finished_micros)},
         {"age_seconds", runs.last_success ? Json(static_cast<double>(age_ms) / 1000) : Json()},
         {"rows", OrNull(success.live_rows ? success.live_rows : success.rows_written)},
         {"duration_seconds", success.job.empty() ? Json() : Json(success.seconds)},
         {"recent_changes", changes},
         {"error", last.failed() ? Json(last.error) : Json()},
         {"upkeep_errors", upkeep_errors}});
  }

  const Root& root_;
  std::optional<int64_t> max_age_ms_;
  Context& context_;
  RunsDigest digest_;
  std::optional<db::TableName> only_;  ///< As the runs name it, if one table was asked about.
  bool is_runs_table_ = false;
  Json tables_ = Json::array();
};

}  // namespace

Result<Json> ReportStatus(const Json& arguments, Context& context) {
  Arguments in(arguments);
  Root root(in);
  const auto max_age_ms = in.DurationMs("max_age");
  ARROW_RETURN_NOT_OK(in.Finish());
  ARROW_RETURN_NOT_OK(root.List(context.cancellation()));
  return StatusReport(root, max_age_ms, context).Make();
}

}  // namespace lakefeed::sync
