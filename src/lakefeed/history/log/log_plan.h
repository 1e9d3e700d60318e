#pragma once

#include "lakefeed/db/change_log.h"
#include "lakefeed/history/plan/plan.h"

namespace lakefeed::history {

/// A load's plan as it applies to a log's changes. They have no row version, and may have columns
/// that the source has since dropped; so every column has a source, at its own position.
Plan PlanForLog(Plan plan);

/// `plan` is from PlanForLog.
db::LogRequest RequestFor(const Plan& plan);

}  // namespace lakefeed::history
