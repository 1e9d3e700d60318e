#pragma once

#include <nanobind/nanobind.h>

namespace lakefeed::python {

/// Adds a folder of tables and small files, on any storage.
void BindFolders(nanobind::module_& module);

}  // namespace lakefeed::python
