#include "call.h"

#include <atomic>

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

namespace lakefeed::python {
namespace {

std::atomic<int64_t> retryable_failures = 0;

}  // namespace

int64_t RetryableFailures() { return retryable_failures; }

void CountIfRetryable(const Status& failure) {
  if (KindName(KindOf(failure)) == KindName(ErrorKind::kUnavailable)) ++retryable_failures;
}

void Raise(const Status& failure) {
  CountIfRetryable(failure);
  const nanobind::object error =
      nanobind::module_::import_("lakefeed.errors")
          .attr("from_engine")(KindName(KindOf(failure)), UserMessage(failure));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nanobind::python_error();
}

}  // namespace lakefeed::python
