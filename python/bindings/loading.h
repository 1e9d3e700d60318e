#pragma once

#include <nanobind/nanobind.h>

namespace lakefeed::python {

/// Adds the functions that read a database.
void BindLoading(nanobind::module_& module);

}  // namespace lakefeed::python
