#pragma once

#include <nanobind/nanobind.h>

#include "lakefeed/sync/job.h"

namespace lakefeed::python {

/// Calls a `lakefeed._sync_functions.Functions`, which must outlive the result. Any thread may use
/// it, with or without the GIL.
sync::Functions FunctionsOf(nanobind::handle functions);

}  // namespace lakefeed::python
