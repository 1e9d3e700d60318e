#pragma once

#include <nanobind/nanobind.h>

namespace lakefeed::python {

/// What `lakefeed sql` and `lakefeed stream` share with the native commands: the spelling of
/// options, the formats of rows, and the form of messages.
void BindSqlSupport(nanobind::module_& module);

}  // namespace lakefeed::python
