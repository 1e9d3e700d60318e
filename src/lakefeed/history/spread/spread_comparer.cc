#include "lakefeed/history/spread/spread_comparer.h"

#include <algorithm>
#include <map>
#include <utility>

#include "lakefeed/delta/spread/shipping.h"
#include "lakefeed/history/load/fetch.h"
#include "lakefeed/history/spread/orders.h"

namespace lakefeed::history {

Result<Changes> SpreadComparer::CompareExactly() {
  if (session_.plan.by_version && TrustsVersions(session_, index_.facts))
    return Compare({.method = "version", .only_keys = true});
  return CompareAllRows(Unread::kDeleted);
}

Result<Changes> SpreadComparer::CompareAllRows(Unread unread) {
  return Compare({.method = "compare", .unread = unread});
}

Result<Changes> SpreadComparer::CompareFrom(const db::Cursor& cursor) {
  return Compare({.method = "cursor", .unread = Unread::kKept, .cursor = cursor});
}

Result<Changes> SpreadComparer::CopyAllRows() {
  return Compare({.method = "full", .copies = true});
}

Result<int64_t> SpreadComparer::CountNewRows(const Plan& columns_of) {
  const Pass pass{.unread = Unread::kKept, .plan = &columns_of};
  ARROW_ASSIGN_OR_RAISE(const Answers listed, List(pass));
  ARROW_ASSIGN_OR_RAISE(const Answers matched, Match(pass, listed, /*fetches=*/false));
  return Total(matched, "inserted");
}

Json SpreadComparer::Writing() const {
  return {{"planned", delta::ShipDefinition(crew_.transaction().planned())},
          {"timestamp", crew_.timestamp_micros()}};
}

Result<Changes> SpreadComparer::Compare(const Pass& pass) {
  const bool keyed = !session_.plan.key.empty();
  findings_ = {.appendable = keyed || pass.unread != Unread::kDeleted};
  const bool fetches = findings_.appendable && !pass.copies;
  ARROW_ASSIGN_OR_RAISE(const Answers listed, List(pass));
  const bool in_doubt = keyed && !RowsStayedPut(listed);
  const Result<Answers> matched = Match(pass, listed, fetches);
  if (in_doubt && IsKind(matched.status(), ErrorKind::kData)) {
    ARROW_RETURN_NOT_OK(LookAgain({}));
    return RowsMoved();
  }
  ARROW_RETURN_NOT_OK(matched.status());
  Changes changes;
  changes.method = pass.method;
  changes.rows_read = Total(listed, "rows");
  changes.misfits = Total(listed, "misfits");
  changes.rounded = Total(listed, "rounded");
  changes.differences.tally = {Total(*matched, "inserted"), Total(*matched, "updated"),
                               Total(*matched, "deleted")};
  findings_.updates = SetsOf(*matched, "updates");
  findings_.gone = SetsOf(*matched, "gone");
  if (pass.copies) findings_.written = listed;
  if (in_doubt && !findings_.gone.empty()) ARROW_RETURN_NOT_OK(ConfirmDeletes(pass, changes));
  if (fetches) ARROW_RETURN_NOT_OK(Fetch(pass, listed, *matched, changes));
  return changes;
}

Json SpreadComparer::Reading(const Pass& pass) const {
  const auto slices = static_cast<int>(slicing_.conditions.size());
  Json common = Writing();
  common["source"] = ShipSource(session_, slicing_, std::min(slices, stages_.division().cores));
  common["only_keys"] = pass.only_keys;
  common["copies"] = pass.copies;
  if (pass.cursor)
    common["cursor"] = {{"column", pass.cursor->column}, {"watermark", pass.cursor->watermark}};
  return common;
}

Result<Answers> SpreadComparer::List(const Pass& pass) {
  if (!std::exchange(is_sliced_, true)) {
    ARROW_ASSIGN_OR_RAISE(slicing_, SliceSource(session_, stages_.division(),
                                                index_.facts.live_rows, /*source_outlives=*/true));
  }
  std::vector<Json> tasks;
  for (const std::string& condition : slicing_.conditions)
    tasks.push_back({{"number", tasks.size()}, {"condition", condition}});
  const char* reading = pass.only_keys ? "reading keys" : "reading rows";
  return stages_.Run("list", pass.copies ? "copying" : reading, Reading(pass), tasks, pass.plan);
}

Result<Answers> SpreadComparer::Match(const Pass& pass, const Answers& listed, bool fetches) {
  const int64_t keys = std::max(Total(listed, "rows"), index_.facts.live_rows);
  return stages_.Run("match", "comparing",
                     {{"listed", ToJson(SetsOf(listed, "listed"))},
                      {"known", ToJson(index_.segments)},
                      {"only_keys", pass.only_keys},
                      {"copies", pass.copies},
                      {"unread", static_cast<int>(pass.unread)},
                      {"fetches", fetches}},
                     ShareTasks(stages_.division().TasksFor(keys)));
}

/// Whether the listing can neither have missed nor repeated a key that was there all along.
bool SpreadComparer::RowsStayedPut(const Answers& listed) const {
  auto isolation = db::Isolation::kSnapshot;
  for (const Json& answer : listed)
    isolation = std::max(isolation, static_cast<db::Isolation>(answer.at("isolation").get<int>()));
  if (listed.size() > 1 && slicing_.snapshot.empty()) {
    isolation =
        std::max(isolation, slicing_.by_key ? db::Isolation::kPerRow : db::Isolation::kNone);
  }
  return isolation == db::Isolation::kSnapshot ||
         (isolation == db::Isolation::kPerRow && session_.plan.key_is_declared);
}

/// Lists the keys once more. Fails if one is repeated, and gives those of `gone` that still are.
Result<Answers> SpreadComparer::LookAgain(const std::vector<SavedSet>& gone) {
  ARROW_ASSIGN_OR_RAISE(const Answers listed, List({.only_keys = true}));
  return stages_.Run("confirm", "confirming deletes",
                     {{"listed", ToJson(SetsOf(listed, "listed"))}, {"gone", ToJson(gone)}},
                     ShareTasks(stages_.division().TasksFor(Total(listed, "rows"))));
}

Status SpreadComparer::ConfirmDeletes(const Pass& pass, Changes& changes) {
  const Result<Answers> confirmed = LookAgain(findings_.gone);
  if (IsKind(confirmed.status(), ErrorKind::kData)) return RowsMoved();
  ARROW_RETURN_NOT_OK(confirmed.status());
  findings_.gone = SetsOf(*confirmed, "gone");
  const int64_t deleted = Total(*confirmed, "deleted");
  if (std::exchange(changes.differences.tally.deleted, deleted) == deleted) return Status::OK();
  // A full load deletes what it lacks, and a doubtful version must not outlast this load.
  return pass.copies || !TrustsVersions(session_, index_.facts) ? RowsMoved() : Status::OK();
}

// Each task leaves a file, so one takes several slices where their rows are quickly looked up.
std::vector<Json> SpreadComparer::FetchTasks(const Answers& listed, const Answers& matched,
                                             bool can_look_up) const {
  std::map<int64_t, int64_t> wanted;
  int64_t total = 0;
  for (const Json& answer : matched) {
    for (const Json& count : answer.at("wanted_of_slices")) {
      wanted[count[0]] += count[1].get<int64_t>();
      total += count[1].get<int64_t>();
    }
  }
  const int64_t share = total / stages_.division().WritersFor(total);
  std::vector<Json> tasks;
  int64_t room = 0;
  for (const auto& [slice, count] : wanted) {
    const int64_t rows = listed[slice].at("rows");
    const int64_t cost = can_look_up && IsWorthFetching(count, rows) ? count : rows;
    if (room <= 0 || cost > share) {
      tasks.push_back({{"slices", Json::array()}});
      room = share;
    }
    room -= cost;
    tasks.back()["slices"].push_back(
        {{"number", slice}, {"condition", slicing_.conditions[slice]}, {"rows", rows}});
  }
  return tasks;
}

Status SpreadComparer::Fetch(const Pass& pass, const Answers& listed, const Answers& matched,
                             Changes& changes) {
  // Only a listing of keys has them as the source does, where they are stored otherwise.
  const Plan& plan = session_.plan;
  const bool can_look_up = !plan.key.empty() &&
                           (pass.only_keys || plan.KeyIs(&ColumnPlan::stored_as_read)) &&
                           session_.source->CanFetchBy(SourceKey(plan));
  Json common = Reading(pass);
  common["can_look_up"] = can_look_up;
  common["wanted"] = ToJson(SetsOf(matched, "wanted"));
  ARROW_ASSIGN_OR_RAISE(findings_.written, stages_.Run("fetch", "writing changed rows", common,
                                                       FetchTasks(listed, matched, can_look_up)));
  const Answers& fetched = findings_.written;
  // A row that went after it was listed is left to the next load, if the index can tell it so.
  const bool may_vanish = slicing_.snapshot.empty() && !session_.plan.key.empty() &&
                          TrustsVersions(session_, index_.facts);
  if (Total(fetched, "missed") > 0 && !may_vanish) return RowsMoved();
  changes.differences.tally.inserted = Total(fetched, "inserted");
  changes.differences.tally.updated = Total(fetched, "updated");
  if (pass.only_keys) {
    changes.misfits = Total(fetched, "misfits");
    changes.rounded = Total(fetched, "rounded");
  }
  for (SavedSet& set : SetsOf(fetched, "updates")) findings_.updates.push_back(std::move(set));
  findings_.replaced = SetsOf(fetched, "replaced");
  return Status::OK();
}

}  // namespace lakefeed::history
