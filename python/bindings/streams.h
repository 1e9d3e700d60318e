#pragma once

#include <nanobind/nanobind.h>

#include "lakefeed/history/read.h"

namespace lakefeed::python {

/// Null for None. Otherwise `capsule` is what `__arrow_c_stream__` returned.
ReaderPtr ImportStream(nanobind::handle capsule);

/// A reader that may be used and dropped with or without the GIL, and whose threads are stopped
/// before the process exits. The caller holds the GIL.
ReaderPtr OpenStream(const history::RowSource& rows);

}  // namespace lakefeed::python
