#include "loading.h"

#include <string>
#include <vector>

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "call.h"
#include "gil.h"
#include "lakefeed/history/follow.h"
#include "lakefeed/history/slots.h"
#include "lakefeed/history/verify.h"

namespace lakefeed::python {
namespace {

namespace nb = nanobind;

/// The callbacks are for `follow`. They run on the engine's thread, and must not raise.
std::string Load(const Names& arguments, const nb::handle loaded, const nb::handle retrying) {
  std::vector<history::LoadOptions> tables;
  for (const std::string& table : arguments)
    tables.push_back(Unwrap(history::ParseLoadOptions(ParseJson(table))));
  const history::FollowObserver observer{
      .loaded =
          [&](size_t, const history::LoadResult& result) {
            const std::string text = DumpJson(ToJson(result));
            return WithGil([&] { return Result<bool>(nb::cast<bool>(loaded(text))); })
                .ValueOr(false);
          },
      .retrying =
          [&](const Status& failure) {
            std::ignore = WithGil([&] {
              retrying(UserMessage(failure));
              return Status::OK();
            });
          }};
  Json results = Json::array();
  if (!tables.empty() && tables.front().follow) {
    const auto follow = [&](Context& context) {
      return history::Follow(tables, context, observer);
    };
    for (const history::LoadResult& total : Call(follow)) results.push_back(ToJson(total));
  } else {
    const auto load = [&](Context& context) { return history::LoadTables(tables, context); };
    for (const auto& result : Call(load)) results.push_back(ToJson(Unwrap(result)));
  }
  return DumpJson(results);
}

std::string Verify(const std::string& arguments, bool repair) {
  const auto options = Unwrap(history::ParseLoadOptions(ParseJson(arguments)));
  return DumpJson(
      ToJson(Call([&](Context& context) { return history::Verify(options, repair, context); })));
}

std::string DropSlot(const std::string& arguments) {
  return DumpJson(
      Call([&](Context& context) { return history::DropSlot(ParseJson(arguments), context); }));
}

}  // namespace

void BindLoading(nb::module_& module) {
  module.def("load", Load);
  module.def("verify", Verify);
  module.def("drop_slot", DropSlot);
}

}  // namespace lakefeed::python
