#include "lakefeed/history/spread/spread_index.h"

#include <algorithm>
#include <set>
#include <utility>

#include "lakefeed/history/index/segment_files.h"
#include "lakefeed/history/load/rebuild.h"

namespace lakefeed::history {
namespace {

Result<Era> FindEraOf(const HistoryTable& history, Stages& stages) {
  Era era{.files = history.table.snapshot().files};
  if (history.settings.mirror) return era;
  ARROW_ASSIGN_OR_RAISE(
      const Answers found,
      stages.Run("era", "finding the last full load", Json::object(), stages.FileTasks(era.files)));
  for (const Json& answer : found) {
    era.from = std::max<int64_t>(era.from, answer.at("from"));
    era.until = std::max<int64_t>(era.until, answer.at("until"));
  }
  std::set<std::string> paths;
  for (const Json& answer : found) {
    const Names own = StringsOf(answer.at("paths"));
    if (answer.at("until") >= era.from) paths.insert(own.begin(), own.end());
  }
  std::erase_if(era.files, [&](const delta::DataFile& file) { return !paths.contains(file.path); });
  return era;
}

Result<Manifest> Rebuild(const HistoryTable& history, Stages& stages, bool only_counts) {
  ARROW_ASSIGN_OR_RAISE(const Era era, FindEraOf(history, stages));
  Json common = {{"from_micros", era.from},
                 {"keyed", !history.settings.key.empty()},
                 {"only_counts", only_counts}};
  ARROW_ASSIGN_OR_RAISE(const Answers hashed, stages.Run("hash", "hashing current rows", common,
                                                         stages.FileTasks(era.files)));
  const int64_t rows = Total(hashed, "rows");
  common["hashed"] = ToJson(SetsOf(hashed, "hashed"));
  ARROW_ASSIGN_OR_RAISE(const Answers chosen,
                        stages.Run("newest", "rebuilding the key index", common,
                                   ShareTasks(rows > 0 ? stages.division().TasksFor(rows) : 0)));
  const bool mirror = history.settings.mirror;
  Manifest manifest{{mirror ? rows : Total(chosen, "rows"), mirror ? 0 : era.until}};
  if (!only_counts) manifest.segments = SetsOf(chosen, "segment");
  return manifest;
}

}  // namespace

Result<Manifest> ObtainManifest(const Session& session, Stages& stages, bool use_saved) {
  const IndexNeed need = IndexNeedOf(session, use_saved);
  if (need == IndexNeed::kNone || !session.history) return Manifest();
  if (need == IndexNeed::kSavedOrRebuilt) {
    if (auto saved = ReadManifest(session.table, session.plan.settings.key))
      return std::move(*saved);
    if (!session.table.snapshot().files.empty()) session.workspace.context.Notice(kRebuiltNotice);
  }
  return Rebuild(*session.history, stages, need == IndexNeed::kFacts);
}

Result<std::vector<SavedSet>> MergeInto(Stages& stages, std::vector<SavedSet> segments,
                                        const std::vector<SavedSet>& later) {
  if (later.empty()) return segments;
  const size_t first = FirstToMerge(segments, SizeOf(later));
  segments.insert(segments.end(), later.begin(), later.end());
  const std::span<const SavedSet> merged = std::span(segments).subspan(first);
  ARROW_ASSIGN_OR_RAISE(const Answers answers,
                        stages.Run("merge", "saving the key index",
                                   {{"segments", ToJson(merged)}, {"keep_absent", first > 0}},
                                   ShareTasks(stages.division().WritersFor(SizeOf(merged)))));
  segments.resize(first);
  for (SavedSet& set : SetsOf(answers, "segment")) segments.push_back(std::move(set));
  return segments;
}

Status Publish(const delta::Table& table, const Names& key, const Manifest& manifest) {
  ARROW_RETURN_NOT_OK(WriteManifest(table, key, manifest));
  Names files;
  for (const SavedSet& segment : manifest.segments) files.push_back(segment.name);
  return RemoveOtherSegments(*table.storage(), std::move(files));
}

}  // namespace lakefeed::history
