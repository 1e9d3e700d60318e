#include "call.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

namespace lakefeed::python {

void Raise(const Status& failure) {
  const nanobind::object error =
      nanobind::module_::import_("lakefeed.errors")
          .attr("from_engine")(KindName(KindOf(failure)), UserMessage(failure));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nanobind::python_error();
}

}  // namespace lakefeed::python
