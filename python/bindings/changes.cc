#include "changes.h"

#include <optional>
#include <string>
#include <utility>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "call.h"
#include "lakefeed/delta/changes/feed.h"
#include "lakefeed/delta/changes/sink.h"
#include "streams.h"

namespace lakefeed::python {
namespace {

namespace nb = nanobind;

/// The rows, and the facts about them as JSON.
using Described = std::pair<history::RowSource, std::string>;

Described Describe(const delta::Changes& changes, const Context& context) {
  return {{changes.schema, changes.open},
          DumpJson({{"start", changes.start},
                    {"end", changes.end},
                    {"table_id", changes.table_id},
                    {"notices", context.notices()}})};
}

Described ReadChanges(const delta::Table& table, const std::string& arguments) {
  const delta::FeedOptions options = Unwrap(delta::ParseFeedOptions(ParseJson(arguments)));
  return Call([&](Context& context) -> Result<Described> {
    ARROW_ASSIGN_OR_RAISE(const delta::Changes changes, ReadChanges(table, options, context));
    return Describe(changes, context);
  });
}

std::optional<Described> NextStep(delta::ChangeCursor& cursor) {
  return Call([&](Context& context) -> Result<std::optional<Described>> {
    ARROW_ASSIGN_OR_RAISE(const auto step, cursor.Next(context));
    return step ? std::optional(Describe(*step, context)) : std::nullopt;
  });
}

std::string WriteChanges(const std::string& arguments, const nb::handle stream) {
  const ReaderPtr data = ImportStream(stream);
  return DumpJson(Call([&](Context& context) {
    return delta::PerformWriteChanges(ParseJson(arguments), data, context);
  }));
}

}  // namespace

void BindChanges(nb::module_& module) {
  module.def("read_changes", ReadChanges);
  module.def("write_changes", WriteChanges);
  nb::class_<delta::ChangeCursor>(module, "ChangeCursor")
      .def_static("open",
                  [](const delta::Table& table, const std::string& arguments) {
                    return delta::ChangeCursor(
                        table, Unwrap(delta::ParseFeedOptions(ParseJson(arguments))));
                  })
      .def("next", NextStep);
}

}  // namespace lakefeed::python
