#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "lakefeed/history/load/session.h"
#include "lakefeed/history/log/backlog.h"

namespace lakefeed::history {

struct OmissionSources {
  const Session& session;
  const Plan& plan;                  ///< From PlanForLog.
  const std::string& fingerprint;    ///< The relation's, when the plan was made.
  const RowSpool& earlier_changes;   ///< All before the backlog, as stored. It grows with `emit`.
  int64_t end_position = INT64_MAX;  ///< Transactions from here on may be incomplete.
  bool table_is_reliable = true;     ///< Its values are still those of the source's rows.
  bool nulls_are_misfits = false;    ///< A stored NULL stands for a value that did not fit.
};

/// Passes on the backlog's changes in order, with the large values that the log left out filled in
/// from the row's version before. What cannot be found stays among the omissions.
Status FillOmissions(const OmissionSources& sources, const Backlog& backlog,
                     const std::function<Status(db::ChangeBatch)>& emit);

}  // namespace lakefeed::history
