#pragma once

#include <nanobind/nanobind.h>

namespace lakefeed::python {

/// Adds the functions behind `lakefeed.changes`.
void BindChanges(nanobind::module_& module);

}  // namespace lakefeed::python
