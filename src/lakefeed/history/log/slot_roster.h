#pragma once

#include <string>

#include "lakefeed/core/context.h"
#include "lakefeed/db/change_log.h"

namespace lakefeed::history {

/// What one run of a job knows about itself.
struct JobTables {
  Names loaded;               ///< As the log names them.
  Names resting;              ///< Selectors.
  Names target_ids;           ///< Of the loaded ones.
  bool records_slot = false;  ///< One of those targets was written from this slot.
  bool takes_over = false;
};

/// Which tables a job's slot serves, and whether it is the job's. The slot's label lists the
/// targets that were last loaded from it, so two jobs with the same tables can be told apart.
class SlotRoster {
 public:
  /// Refuses another job's slot. Takes the tables that the job no longer has out of its own.
  static Result<SlotRoster> Settle(db::ChangeLog& log, const std::string& slot,
                                   const JobTables& job, Context& context);

  /// A slot without a list of tables may be one that serves all.
  bool MayServe(const std::string& name) const {
    return served_.empty() || Contains(served_, name);
  }
  bool has_resting() const { return has_resting_; }

  /// Call once the slot has tables. Without the right to, the slot stays as it is.
  void Sign(db::ChangeLog& log);

 private:
  Names served_;
  bool has_resting_ = false;
  std::string label_;  ///< Empty if it need not be written.
};

/// Fails if the slot exists without a publication, as another program's would.
Status CheckNotForeign(db::ChangeLog& log, const std::string& slot,
                       std::span<const db::LoggedTablePtr> tables);

/// How long a job waits for a table's lock to take it out. It can go on without.
constexpr std::chrono::seconds kDismissPatience(2);

}  // namespace lakefeed::history
