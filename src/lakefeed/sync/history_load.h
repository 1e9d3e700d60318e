#pragma once

#include "lakefeed/sync/attempt.h"

// A table in one of the modes of `lakefeed load`.
namespace lakefeed::sync {

/// Its hooks refer to `attempt`, and report into its result.
Result<history::LoadOptions> LoadOptionsFor(const Attempt& attempt);

/// Completes the result from what a load with those options gave.
Status Record(const Attempt& attempt, const Result<history::LoadResult>& load);

}  // namespace lakefeed::sync
