#include "lakefeed/history/spread/spread_crew.h"

#include <algorithm>
#include <utility>

#include "lakefeed/delta/maintain/optimize.h"
#include "lakefeed/history/load/history_writer.h"
#include "lakefeed/history/load/mirror.h"
#include "lakefeed/history/spread/spread_index.h"

namespace lakefeed::history {
namespace {

std::vector<SavedSet> Joined(std::vector<SavedSet> first, const std::vector<SavedSet>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

SpreadCrew::SpreadCrew(const Session& session, Stages& stages, Manifest index,
                       const std::string& id, Handover* handover)
    : Crew(session, index.facts, id, session.moment.clock_micros),
      session_(session),
      stages_(stages),
      index_(std::move(index)),
      handover_(handover),
      comparer_(session, stages, index_, *this) {}

Result<Changes> SpreadCrew::Detect() { return DetectChanges(session_, known(), comparer_); }

Result<bool> SpreadCrew::CanApply(const Changes& changes) {
  if (changes.any() && !comparer_.findings().appendable) return false;
  if (!session_.plan.settings.mirror) return true;
  if (!CountsAddUp(known(), changes)) return false;
  return changes.any() ? RemoveReplacedRows() : true;
}

// Every task needs all changed keys, so past some number of them a new copy is cheaper. And change
// data and row ids would need each new row to meet its old one.
Result<bool> SpreadCrew::RemoveReplacedRows() {
  constexpr int64_t kMostKeys = 8'000'000;
  const delta::Snapshot& table = session_.table.snapshot();
  const std::vector<SavedSet> keys =
      Joined(comparer_.findings().replaced, comparer_.findings().gone);
  if (SizeOf(keys) > kMostKeys || table.PropertyIsTrue("delta.enableChangeDataFeed") ||
      table.PropertyIsTrue("delta.enableRowTracking")) {
    return false;
  }
  if (session_.options.dry_run) return true;
  Json common = comparer_.Writing();
  common["keys"] = ToJson(keys);
  ARROW_ASSIGN_OR_RAISE(removals_, stages_.Run("remove", "removing old rows", common,
                                               stages_.FileTasks(table.files)));
  return Total(removals_, "unfit") == 0;
}

Result<Changes> SpreadCrew::CopyAllRows() {
  removals_.clear();
  return comparer_.CopyAllRows();
}

Status SpreadCrew::RewriteHistory(LoadResult& result) {
  ARROW_ASSIGN_OR_RAISE(const Answers rewritten,
                        stages_.Run("rewrite", "rewriting the history", comparer_.Writing(),
                                    stages_.FileTasks(session_.table.snapshot().files)));
  result.misfits += Total(rewritten, "misfits");
  result.rounded += Total(rewritten, "rounded");
  transaction().SetReplacesAll();
  transaction().SetLosesRowIds();
  return Stage(rewritten);
}

Result<Answers> SpreadCrew::WriteMarkers(bool needs_empty_marker) {
  const std::vector<SavedSet>& gone = comparer_.findings().gone;
  if (gone.empty() && !needs_empty_marker) return Answers();
  Json common = comparer_.Writing();
  common["gone"] = ToJson(gone);
  std::vector<Json> tasks = ShareTasks(stages_.division().WritersFor(SizeOf(gone)));
  tasks.front()["empty_marker"] = needs_empty_marker;
  return stages_.Run("mark", "writing delete markers", common, tasks);
}

Result<delta::CommitOptions> SpreadCrew::StageRows(const Changes& /*changes*/, bool /*full*/,
                                                   bool needs_empty_marker) {
  ARROW_ASSIGN_OR_RAISE(Answers written, session_.plan.settings.mirror
                                             ? Result<Answers>(removals_)
                                             : WriteMarkers(needs_empty_marker));
  const Answers& rows = comparer_.findings().written;
  written.insert(written.end(), rows.begin(), rows.end());
  if (handover_ == nullptr) ARROW_RETURN_NOT_OK(Stage(written));
  for (const Json& answer : handover_ == nullptr ? Answers() : written) {
    ARROW_ASSIGN_OR_RAISE(const delta::Actions actions, delta::FilesOf(answer));
    handover_->files.insert(handover_->files.end(), actions.adds.begin(), actions.adds.end());
  }
  return delta::CommitOptions();
}

Status SpreadCrew::Stage(const Answers& answers) {
  for (const Json& answer : answers)
    ARROW_RETURN_NOT_OK(stages_.job().Stage(answer, transaction()));
  return Status::OK();
}

Status SpreadCrew::SaveIndex(const delta::Table& table, const IndexFacts& facts,
                             const Changes& /*changes*/, bool full) {
  const SpreadComparer::Findings& found = comparer_.findings();
  if (facts == index_.facts && table.version() == index_.version && found.updates.empty())
    return Status::OK();
  Manifest manifest{facts, found.updates};
  if (!full) {
    ARROW_ASSIGN_OR_RAISE(manifest.segments,
                          MergeInto(stages_, index_.segments, Joined(found.updates, found.gone)));
  }
  for (const SavedSet& segment : manifest.segments) stages_.job().Keep(IndexPath(segment.name));
  if (handover_ == nullptr || handover_->files.empty())
    return Publish(table, session_.plan.settings.key, manifest);
  handover_->index = std::move(manifest);
  return Status::OK();
}

Status SpreadCrew::Compact(const delta::Table& table) {
  if (!delta::HasSmallFilesToCompact(table, FileOptionsOf(session_))) return Status::OK();
  return stages_.Run("compact", "merging small files", Json::object(), {Json::object()}).status();
}

}  // namespace lakefeed::history
