#include "lakefeed/history/log/slot_roster.h"

#include <algorithm>
#include <set>
#include <sstream>
#include <utility>

namespace lakefeed::history {
namespace {

constexpr std::string_view kLabelStart = "lakefeed targets: ";

std::set<std::string> TargetsIn(const std::string& label) {
  std::set<std::string> ids;
  std::istringstream words(label.starts_with(kLabelStart) ? label.substr(kLabelStart.size()) : "");
  for (std::string id; words >> id;) ids.insert(id);
  return ids;
}

Status NotOurs(const std::string& slot, const Names& strangers) {
  return Fail(ErrorKind::kUsage,
              "the slot {0} serves {1}; give this job another slot, or remove that one with: "
              "lakefeed drop-slot SOURCE --slot {0}. If the job's target has only moved, run once "
              "with accept_changes",
              slot, strangers.empty() ? "another target" : "another job, with " + Join(strangers));
}

}  // namespace

Result<SlotRoster> SlotRoster::Settle(db::ChangeLog& log, const std::string& slot,
                                      const JobTables& job, Context& context) {
  SlotRoster roster;
  ARROW_ASSIGN_OR_RAISE(roster.served_, log.OtherTables({}));
  Names strangers = roster.served_;
  for (const std::string& selector : job.resting) {
    ARROW_ASSIGN_OR_RAISE(const std::string name, log.NameOf(selector));
    roster.has_resting_ |= std::erase(strangers, name) > 0;
  }
  for (const std::string& name : job.loaded) std::erase(strangers, name);

  ARROW_ASSIGN_OR_RAISE(const std::string label, log.Label());
  std::set<std::string> ids = TargetsIn(label);
  const auto is_listed = [&](const std::string& id) { return ids.contains(id); };
  const bool ours = ids.empty() ? job.records_slot || strangers.empty()
                                : std::ranges::any_of(job.target_ids, is_listed) ||
                                      (job.records_slot && job.takes_over);
  // Beside a resting table nothing is acknowledged, so a new one can join whoever owns the slot.
  if (!ours && roster.has_resting_ && strangers.empty()) return roster;
  if (!ours) return NotOurs(slot, strangers);

  for (const std::string& name : strangers) {
    const Status status = log.Dismiss(name, kDismissPatience).status();
    context.Notice(fmt::format("{} is no longer in the job, and the slot {} keeps nothing for it{}",
                               name, slot,
                               status.ok() ? "" : "; it is still published: " + status.message()));
  }
  if (job.resting.empty()) ids.clear();
  ids.insert(job.target_ids.begin(), job.target_ids.end());
  // A comment that is somebody's own stays.
  if (ids != TargetsIn(label) && (label.empty() || label.starts_with(kLabelStart)))
    roster.label_ = std::string(kLabelStart) + Join(Names(ids.begin(), ids.end()), " ");
  return roster;
}

void SlotRoster::Sign(db::ChangeLog& log) {
  if (!label_.empty()) std::ignore = log.SetLabel(std::exchange(label_, ""));
}

Status CheckNotForeign(db::ChangeLog& log, const std::string& slot,
                       std::span<const db::LoggedTablePtr> tables) {
  ARROW_ASSIGN_OR_RAISE(const db::SlotState state, log.Inspect(tables));
  if (!state.oldest || !std::ranges::all_of(state.coverage, &std::string::empty))
    return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::string label, log.Label());
  ARROW_ASSIGN_OR_RAISE(const Names served, log.OtherTables({}));
  if (!served.empty() || label.starts_with(kLabelStart)) return Status::OK();
  return Fail(ErrorKind::kUsage,
              "the slot {} exists without a publication of its name, so another program may be "
              "reading it; give another --slot",
              slot);
}

}  // namespace lakefeed::history
