#pragma once

#include "lakefeed/db/sink.h"

namespace lakefeed::sync {

/// A sentence for each expectation that does not hold.
Names FailedExpectations(const db::Expectations& expectations, const db::Findings& findings);

/// ErrorKind::kCheckFailed, unless there are none.
Status Verdict(const Names& failures);

}  // namespace lakefeed::sync
