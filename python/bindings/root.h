#pragma once

#include <nanobind/nanobind.h>

namespace lakefeed::python {

/// The commands that take one table or a folder of them.
void BindRoot(nanobind::module_& module);

}  // namespace lakefeed::python
