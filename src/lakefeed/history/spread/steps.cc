#include "lakefeed/history/spread/steps.h"

#include <map>
#include <utility>

#include "lakefeed/delta/spread/shipping.h"
#include "lakefeed/history/index/segment_files.h"

namespace lakefeed::history {
namespace {

Status AbsorbShare(const Step& step, const SavedSet& saved, EntrySet& share) {
  if (!saved.buckets.Overlap(step.buckets())) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr whole, OpenInPlace(*step.task().storage, saved));
  return share.Absorb(*whole, step.buckets());
}

}  // namespace

Result<std::string> PerformStep(const std::string& common, const std::string& own,
                                Context& context) {
  const std::map<std::string, Result<Json> (*)(Step&)> steps = {
      {"list", ListSlice},       {"fetch", FetchChanges},      {"match", MatchKeys},
      {"confirm", ConfirmGone},  {"newest", ChooseNewest},     {"merge", MergeSegments},
      {"era", FindFullLoad},     {"hash", HashFiles},          {"mark", WriteMarkers},
      {"rewrite", RewriteFiles}, {"remove", RemoveFromMirror}, {"compact", CompactFiles}};
  return delta::PerformTask(common, own, context, [&](const delta::Task& task) -> Result<Json> {
    ARROW_ASSIGN_OR_RAISE(const auto shipped, TaskSession::Make(task.order, task.storage, context));
    Step step(task, *shipped);
    return steps.at(task.Text("step"))(step);
  });
}

Buckets Step::buckets() const {
  if (!task_.order.contains("until")) return {};
  return {static_cast<size_t>(task_.Number("from")), static_cast<size_t>(task_.Number("until"))};
}

Result<Json> Step::Writing(const std::function<Result<Json>(delta::Transaction&)>& write) const {
  ARROW_ASSIGN_OR_RAISE(
      const delta::Table planned,
      delta::ReceiveTable(task_.storage, task_.Text("planned"), task_.Text("files")));
  delta::Transaction transaction(planned, task_.id);
  ARROW_ASSIGN_OR_RAISE(Json answer, write(transaction));
  delta::HandOver(transaction, answer);
  return answer;
}

Result<std::vector<EntrySetPtr>> Step::Take(const char* name) const {
  std::vector<EntrySetPtr> sets;
  for (const SavedSet& saved : ParseSavedSets(Member(task_.order, name))) {
    auto share = std::make_shared<EntrySet>(workspace().spill);
    ARROW_RETURN_NOT_OK(AbsorbShare(*this, saved, *share));
    if (share->size() > 0) sets.push_back(std::move(share));
  }
  return sets;
}

Result<EntrySetPtr> Step::TakeAsOne(const char* name) const {
  auto share = std::make_shared<EntrySet>(workspace().spill);
  for (const SavedSet& saved : ParseSavedSets(Member(task_.order, name)))
    ARROW_RETURN_NOT_OK(AbsorbShare(*this, saved, *share));
  return share;
}

Result<Json> Step::Save(const EntrySetPtr& entries, Buckets buckets) {
  if (entries->size() == 0) return Json();
  KeyIndex::Segment segment{entries, fmt::format("{}.{}.keys", task_.id, saved_++)};
  ARROW_RETURN_NOT_OK(SaveSegment(*task_.storage, segment, /*with_copy=*/false));
  return ToJson(SavedSet{segment.name, segment.checksum, entries->size(), buckets});
}

}  // namespace lakefeed::history
