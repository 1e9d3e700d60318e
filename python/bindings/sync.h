#pragma once

#include <nanobind/nanobind.h>

namespace lakefeed::python {

/// Adds jobs, imports and exports.
void BindSync(nanobind::module_& module);

}  // namespace lakefeed::python
