#pragma once

#include <memory>

#include "lakefeed/sync/plan/tasks.h"

namespace lakefeed::sync {

/// The destination's tables that a pattern would fill, if the source still had them.
Result<Names> FindVanished(const Job& job, const Tasks& tasks,
                           const std::shared_ptr<db::Pool>& target_pool,
                           const Cancellation& cancellation);

}  // namespace lakefeed::sync
