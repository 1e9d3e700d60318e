#include "folders.h"

#include <string>

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "call.h"
#include "lakefeed/delta/maintain/drop.h"
#include "lakefeed/storage/options.h"
#include "lakefeed/sync/lake/listing.h"
#include "lakefeed/sync/plan/names.h"

namespace lakefeed::python {
namespace {

namespace nb = nanobind;

struct Folder {
  sync::Endpoint place;
  storage::StoragePtr storage;
};

Result<Folder> Open(const std::string& location, const Json& arguments) {
  Arguments in(arguments);
  Folder folder{{.locator = location, .storage_options = storage::TakeOptions(in)}};
  ARROW_RETURN_NOT_OK(in.Finish());
  ARROW_ASSIGN_OR_RAISE(folder.storage,
                        storage::OpenStorage(location, folder.place.storage_options));
  return folder;
}

/// The names of the schemas if `schema` is empty, and else of its tables.
Result<Names> NamesIn(const Folder& folder, const std::string& schema, Context& context) {
  const auto wanted = [&](const db::TableName& table) {
    return !schema.empty() && table.schema == schema;
  };
  ARROW_ASSIGN_OR_RAISE(const db::TableList list,
                        sync::ListLake(folder.place, wanted, context.cancellation()));
  if (schema.empty()) return list.schemas;
  Names names;
  for (const db::ListedTable& table : list.tables) names.push_back(table.name.name);
  return names;
}

}  // namespace

void BindFolders(nb::module_& module) {
  using Text = const std::string&;
  module.def("folder_for", sync::FolderFor);
  module.def("name_of_folder", sync::NameOfFolder);
  nb::class_<Folder>(module, "Folder")
      .def_static("open",
                  [](Text location, Text arguments) {
                    return Unwrap(Open(location, ParseJson(arguments)));
                  })
      .def("names",
           [](const Folder& self, Text schema) {
             return Call([&](Context& context) { return NamesIn(self, schema, context); });
           })
      .def("entries",
           [](const Folder& self, Text path) {
             return Call([&](Context&) { return self.storage->List(path); });
           })
      .def("read",
           [](const Folder& self, Text path) {
             return Call([&](Context&) { return self.storage->Read(path); });
           })
      .def("put",
           [](const Folder& self, Text path, Text text) {
             Call([&](Context&) {
               return self.storage->Put(path, text, storage::Durability::kDurable);
             });
           })
      .def("remove", [](const Folder& self,
                        Text path) { Call([&](Context&) { return self.storage->Remove(path); }); })
      .def("drop_table", [](const Folder& self) {
        Call([&](Context& context) {
          return delta::DropTable(*self.storage, context.cancellation());
        });
      });
}

}  // namespace lakefeed::python
