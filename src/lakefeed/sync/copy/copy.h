#pragma once

#include "lakefeed/sync/attempt.h"

namespace lakefeed::sync {

/// Runs a table in one of the copy modes.
Status Copy(const Attempt& attempt, CopyMode mode);

}  // namespace lakefeed::sync
