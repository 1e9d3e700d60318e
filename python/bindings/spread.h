#pragma once

#include <nanobind/nanobind.h>

namespace lakefeed::python {

/// What `lakefeed.spark` runs on the driver and on executors.
void BindSpread(nanobind::module_& module);

}  // namespace lakefeed::python
