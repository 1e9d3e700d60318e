#pragma once

#include <nanobind/nanobind.h>

namespace lakefeed::python {

/// Adds what is behind `lakefeed.Table` and `lakefeed.write`.
void BindTables(nanobind::module_& module);

}  // namespace lakefeed::python
