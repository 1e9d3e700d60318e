#pragma once

#include <vector>

#include "lakefeed/sync/attempt.h"
#include "lakefeed/sync/runs/record.h"

namespace lakefeed::sync {

/// Prunes, optimizes and vacuums a table that has been synced, as far as each is due. A failure is
/// a notice, and the step stays due. Gives a copy of `blank` for each step that ran.
std::vector<RunRecord> KeepUp(const Attempt& attempt, const RunRecord& blank);

}  // namespace lakefeed::sync
