// Options come in and results go out as JSON, which the Python package wraps in typed signatures.

#include <nanobind/stl/string_view.h>

#include "changes.h"
#include "drop_in.h"
#include "folders.h"
#include "lakefeed/core/version.h"
#include "loading.h"
#include "root.h"
#include "spread.h"
#include "sql_support.h"
#include "sync.h"
#include "tables.h"
#include "tokens.h"

NB_MODULE(_engine, module) {
  module.attr("version") = lakefeed::kVersion;
  lakefeed::python::LendTokens();
  lakefeed::python::BindLoading(module);
  lakefeed::python::BindSqlSupport(module);
  lakefeed::python::BindTables(module);
  lakefeed::python::BindChanges(module);
  lakefeed::python::BindDropIn(module);
  lakefeed::python::BindSync(module);
  lakefeed::python::BindRoot(module);
  lakefeed::python::BindFolders(module);
  lakefeed::python::BindSpread(module);
}
