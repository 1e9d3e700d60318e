#pragma once

#include <nanobind/nanobind.h>

namespace lakefeed::python {

/// One transaction on a table of a database, for a stream that writes there.
void BindKeyedOutput(nanobind::module_& module);

}  // namespace lakefeed::python
