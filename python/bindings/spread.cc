#include "spread.h"

#include <string>
#include <utility>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "call.h"
#include "gil.h"
#include "lakefeed/delta/spread/shipping.h"
#include "lakefeed/delta/spread/spread_write.h"
#include "lakefeed/history/spread/prepared.h"
#include "lakefeed/history/spread/spread_load.h"
#include "lakefeed/history/spread/steps.h"
#include "streams.h"

namespace lakefeed::python {
namespace {

namespace nb = nanobind;

/// `run` is called on the engine's thread. It gives None if it failed, and keeps the cause.
delta::Cluster ClusterOf(nb::handle run) {
  return [run](const std::string& title, const std::string& common,
               const Names& tasks) -> Result<Names> {
    return WithGil([&]() -> Result<Names> {
      auto answers = nb::cast<std::optional<Names>>(run(title, common, tasks));
      if (answers) return std::move(*answers);
      return Fail(ErrorKind::kFailed, "the cluster did not finish its tasks");
    });
  };
}

template <auto Work>
std::string OnCluster(const std::string& arguments, nb::handle run) {
  return DumpJson(
      Call([&](Context& context) { return Work(ParseJson(arguments), ClusterOf(run), context); }));
}

template <auto Work>
std::string OfJson(const std::string& arguments) {
  return DumpJson(Call([&](Context&) { return Work(ParseJson(arguments)); }));
}

std::string Write(const std::string& arguments, nb::handle empty_stream, nb::handle run) {
  const SchemaPtr schema = ImportStream(empty_stream)->schema();
  return DumpJson(Call([&](Context& context) {
    return delta::SpreadWrite(ParseJson(arguments), schema, ClusterOf(run), context);
  }));
}

delta::Table OpenPart(const std::string& shipped, const std::string& part) {
  return Call([&](Context&) -> Result<delta::Table> {
    const Json table = ParseJson(shipped);
    ARROW_ASSIGN_OR_RAISE(storage::StoragePtr storage, delta::ReceiveStorage(table));
    return delta::ReceiveTable(std::move(storage), table.at("definition"), part);
  });
}

}  // namespace

void BindSpread(nb::module_& module) {
  module.def("spread_load", OnCluster<history::SpreadLoad>);
  module.def("prepare_load", OnCluster<history::PrepareLoad>);
  module.def("inspect_prepared", OfJson<history::InspectPrepared>);
  module.def("finish_prepared", OfJson<history::FinishPrepared>);
  module.def("perform_step", [](const std::string& common, const std::string& task) {
    return Call([&](Context& context) { return history::PerformStep(common, task, context); });
  });
  module.def("plan_slices", [](const std::string& arguments) {
    return DumpJson(
        Call([&](Context& context) { return history::PlanSlices(ParseJson(arguments), context); }));
  });
  module.def("read_slice", [](const std::string& order, const std::string& slice) {
    return Call([&](Context&) { return history::ReadSlice(ParseJson(order), slice); });
  });
  module.def("spread_write", Write);
  module.def("write_part", [](const std::string& common, nb::handle stream) {
    const ReaderPtr rows = ImportStream(stream);
    return Call([&](Context& context) { return delta::WritePart(common, rows, context); });
  });
  module.def("ship_table", [](const delta::Table& table, const std::string& where, int64_t parts) {
    return DumpJson(Call([&](Context&) { return delta::ShipInParts(table, where, parts); }));
  });
  module.def("open_part", OpenPart);
}

}  // namespace lakefeed::python
