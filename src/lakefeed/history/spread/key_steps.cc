#include <map>
#include <tuple>
#include <utility>

#include "lakefeed/history/index/join.h"
#include "lakefeed/history/index/reconcile.h"
#include "lakefeed/history/spread/steps.h"

namespace lakefeed::history {
namespace {

Result<Differences> Differ(const Step& step) {
  const delta::Task& task = step.task();
  const SchemaPtr& key = step.session().plan.key_schema;
  ARROW_ASSIGN_OR_RAISE(const std::vector<EntrySetPtr> known, step.Take("known"));
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr listed, step.TakeAsOne("listed"));
  if (task.Flag("only_keys")) {
    ARROW_ASSIGN_OR_RAISE(const Candidates candidates,
                          FindCandidates(step.workspace(), known, *listed, key));
    Differences differences;
    differences.tally.deleted = candidates.gone->size();
    differences.updates = std::make_shared<EntrySet>(nullptr);
    differences.gone = candidates.gone;
    differences.to_fetch = candidates.to_fetch;
    return differences;
  }
  const bool copied = task.Flag("copies");
  // The entries of a keyed copy are its index as they stand.
  const Comparison comparison{.key_fields = key,
                              .unread = static_cast<Unread>(task.Number("unread")),
                              .replace_index = copied,
                              .skip_updates = copied && key->num_fields() > 0,
                              .fetch_later = !copied};
  ARROW_ASSIGN_OR_RAISE(Differences differences,
                        Reconcile(step.workspace(), known, *listed, comparison));
  if (comparison.skip_updates) differences.updates = listed;
  return differences;
}

/// Saves `wanted` in buckets of slices, and counts it for each slice.
Status Route(Step& step, const EntrySet& wanted, Json& answer) {
  EntrySetBuilder by_slice(step.workspace());
  std::map<int64_t, int64_t> counts;
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    ARROW_RETURN_NOT_OK(wanted.ForEach(bucket, [&](const Entry& entry) {
      ++counts[entry.row];
      return by_slice[0].AddTo(entry.row % kBuckets, entry);
    }));
  }
  answer["wanted_of_slices"] = counts;
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr routed, by_slice.Finish());
  return step.Save(routed).Value(&answer["wanted"]);
}

}  // namespace

Result<Json> MatchKeys(Step& step) {
  ARROW_ASSIGN_OR_RAISE(const Differences differences, Differ(step));
  const Tally& tally = differences.tally;
  Json answer = {
      {"inserted", tally.inserted}, {"updated", tally.updated}, {"deleted", tally.deleted}};
  ARROW_ASSIGN_OR_RAISE(answer["updates"], step.Save(differences.updates, step.buckets()));
  ARROW_ASSIGN_OR_RAISE(answer["gone"], step.Save(differences.gone, step.buckets()));
  if (step.task().Flag("fetches")) ARROW_RETURN_NOT_OK(Route(step, *differences.to_fetch, answer));
  return answer;
}

Result<Json> ConfirmGone(Step& step) {
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr listed, step.TakeAsOne("listed"));
  ARROW_RETURN_NOT_OK(
      FindCandidates(step.workspace(), {}, *listed, step.session().plan.key_schema));
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr doubtful, step.TakeAsOne("gone"));
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr gone, Without(step.workspace(), doubtful, *listed));
  Json answer = {{"deleted", gone->size()}};
  ARROW_ASSIGN_OR_RAISE(answer["gone"], step.Save(gone, step.buckets()));
  return answer;
}

// An entry's version is its time, and its row number the rank that breaks a tie.
Result<Json> ChooseNewest(Step& step) {
  const Workspace& workspace = step.workspace();
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr hashed, step.TakeAsOne("hashed"));
  const auto choose = [&]() -> Result<EntrySetPtr> {
    EntrySetBuilder live(workspace);
    ARROW_RETURN_NOT_OK(ForEachPartition(
        workspace, {.probed = hashed.get(), .outputs = {&live}}, [&](const Partition& part) {
          ARROW_RETURN_NOT_OK(part.Probe(*hashed, [](const Entry& entry, KeyTable::Slot& newest) {
            if (std::pair(entry.version, static_cast<uint64_t>(entry.row)) >=
                std::pair(newest.version, static_cast<uint64_t>(newest.seen))) {
              std::tie(newest.version, newest.seen, newest.hash, newest.absent) =
                  std::tie(entry.version, entry.row, entry.hash, entry.absent);
            }
            return Status::OK();
          }));
          for (const KeyTable::Slot& newest : part.table().slots()) {
            if (newest.absent) continue;
            ARROW_RETURN_NOT_OK(live[part.worker()].AddTo(
                part.bucket(), {.key = part.table().KeyOf(newest), .hash = newest.hash}));
          }
          return Status::OK();
        }));
    return live.Finish();
  };
  const bool keyed = step.task().Flag("keyed");
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr live, keyed ? choose() : CountCopies(workspace, *hashed));
  Json answer = {{"rows", (keyed ? live : hashed)->size()}};
  ARROW_ASSIGN_OR_RAISE(answer["segment"], step.Save(live, step.buckets()));
  return answer;
}

Result<Json> MergeSegments(Step& step) {
  ARROW_ASSIGN_OR_RAISE(const std::vector<EntrySetPtr> sets, step.Take("segments"));
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr merged,
                        Merge(step.workspace(), sets, step.task().Flag("keep_absent")));
  Json answer = Json::object();
  ARROW_ASSIGN_OR_RAISE(answer["segment"], step.Save(merged, step.buckets()));
  return answer;
}

}  // namespace lakefeed::history
