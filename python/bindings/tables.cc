#include "tables.h"

#include <memory>
#include <optional>

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "call.h"
#include "lakefeed/delta/perform.h"
#include "lakefeed/history/describe.h"
#include "lakefeed/history/read.h"
#include "lakefeed/history/takeover/target.h"
#include "streams.h"

namespace lakefeed::python {
namespace {

namespace nb = nanobind;

/// A capsule of Arrow's C interface. It releases the struct unless a consumer has taken it over.
template <typename Struct, typename Export>
nb::capsule Capsule(const char* name, const Export& export_to) {
  auto exported = std::make_unique<Struct>();
  Unwrap(export_to(exported.get()));
  return nb::capsule(exported.release(), name, [](void* pointer) noexcept {
    const std::unique_ptr<Struct> owned(static_cast<Struct*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  });
}

nb::capsule SchemaCapsule(const SchemaPtr& schema) {
  return Capsule<ArrowSchema>("arrow_schema",
                              [&](ArrowSchema* out) { return arrow::ExportSchema(*schema, out); });
}

nb::capsule StreamCapsule(const history::RowSource& rows) {
  const ReaderPtr reader = OpenStream(rows);
  return Capsule<ArrowArrayStream>("arrow_array_stream", [&](ArrowArrayStream* out) {
    return arrow::ExportRecordBatchReader(reader, out);
  });
}

std::string Write(const std::string& arguments, const nb::handle stream) {
  const ReaderPtr data = ImportStream(stream);
  return DumpJson(Call(
      [&](Context& context) { return delta::PerformWrite(ParseJson(arguments), data, context); }));
}

std::pair<delta::Table, std::string> Perform(delta::Table table, const std::string& operation,
                                             const std::string& arguments,
                                             const nb::handle stream) {
  const ReaderPtr data = ImportStream(stream);
  const Json result = Call([&](Context& context) {
    return delta::Perform(operation, table, ParseJson(arguments), data, context);
  });
  return {std::move(table), DumpJson(result)};
}

history::RowSource Read(const delta::Table& table, const std::string& arguments,
                        const nb::bytes& arrow_filter) {
  auto options = Unwrap(history::ParseReadOptions(ParseJson(arguments)));
  options.arrow_filter.assign(arrow_filter.c_str(), arrow_filter.size());
  return Call([&](Context& context) { return history::Read(table, options, context); });
}

}  // namespace

void BindTables(nb::module_& module) {
  using delta::Table;
  module.def("write", Write);
  nb::class_<history::RowSource>(module, "Rows")
      .def("schema", [](const history::RowSource& rows) { return SchemaCapsule(rows.schema); })
      .def("stream", StreamCapsule);
  nb::class_<Table>(module, "Table")
      .def_static(
          "open",
          [](const std::string& arguments) {
            return Call([&](Context&) { return history::OpenTarget(ParseJson(arguments)); });
          })
      .def("version", &Table::version)
      .def("latest",
           [](const Table& table) {
             return Call([&](Context&) -> Result<Table> {
               ARROW_ASSIGN_OR_RAISE(const Table latest, table.Latest());
               return latest.snapshot().exists() ? latest : Table::Open(table.storage());
             });
           })
      .def("info",
           [](const Table& table) {
             return DumpJson(Call([&](Context&) { return history::DescribeTable(table); }));
           })
      .def("files",
           [](const Table& table, const std::string& where) {
             return DumpJson(Call([&](Context&) { return history::DescribeFiles(table, where); }));
           })
      .def(
          "history",
          [](const Table& table, std::optional<int64_t> limit) {
            return DumpJson(Call([&](Context&) { return table.History(limit); }));
          },
          nb::arg("limit").none())
      .def("read", Read)
      .def("perform", Perform, nb::arg("operation"), nb::arg("arguments"),
           nb::arg("stream").none());
}

}  // namespace lakefeed::python
