#include "root.h"

#include <string>

#include <nanobind/stl/string.h>

#include "call.h"
#include "lakefeed/cli/root_reports.h"
#include "lakefeed/sync/root/commands.h"

namespace lakefeed::python {
namespace {

template <auto kWork>
std::string Report(const std::string& arguments) {
  return DumpJson(Call([&](Context& context) { return kWork(ParseJson(arguments), context); }));
}

std::string PerformChore(const std::string& name, const std::string& arguments) {
  return DumpJson(Call(
      [&](Context& context) { return sync::PerformChore(name, ParseJson(arguments), context); }));
}

}  // namespace

void BindRoot(nanobind::module_& module) {
  module.def("perform_chore", PerformChore);
  module.def("erase_warning",
             [](const std::string& plan) { return cli::EraseWarning(ParseJson(plan)); });
  module.def("catalog", Report<sync::WriteCatalog>);
  module.def("status", Report<sync::ReportStatus>);
}

}  // namespace lakefeed::python
