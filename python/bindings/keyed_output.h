#pragma once

#include <nanobind/nanobind.h>

namespace lakefeed::python {

/// A table of a database that a stream of SQL keeps, one transaction at a time.
void BindKeyedOutput(nanobind::module_& module);

}  // namespace lakefeed::python
