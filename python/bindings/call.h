#pragma once

#include <chrono>
#include <future>
#include <utility>

#include <nanobind/nanobind.h>

#include "lakefeed/core/context.h"
#include "lakefeed/core/stop_scope.h"

namespace lakefeed::python {

/// Raises the `lakefeed.Error` that stands for `failure`.
[[noreturn]] void Raise(const Status& failure);

/// How many failures were worth retrying. A library that reads a stream of ours passes on only the
/// text of an error, so this is how its caller learns the kind.
int64_t RetryableFailures();
void CountIfRetryable(const Status& failure);

template <typename T>
T Unwrap(Result<T> result) {
  if (!result.ok()) Raise(result.status());
  return std::move(result).ValueUnsafe();
}

/// Runs `work(context)` on another thread, without the GIL. This thread stays free to run Python's
/// signal handlers; if one raises, the work is stopped and that exception goes on.
template <typename Work>
auto CallWith(Context& context, const Work& work) {
  constexpr std::chrono::milliseconds kSignalCheckEvery(50);
  auto result = std::async(std::launch::async, [&] {
    const StopScope scope(&context.cancellation());
    return CatchExceptions([&] { return work(context); });
  });
  const auto finished = [&] {
    const nanobind::gil_scoped_release unlocked;
    return result.wait_for(kSignalCheckEvery) == std::future_status::ready;
  };
  while (!finished()) {
    if (PyErr_CheckSignals() == 0) continue;
    context.cancellation().Request();
    {
      const nanobind::gil_scoped_release unlocked;
      result.wait();
    }
    throw nanobind::python_error();
  }
  return Unwrap(result.get());
}

/// The same, in a context of its own.
template <typename Work>
auto Call(const Work& work) {
  Context context;
  return CallWith(context, work);
}

}  // namespace lakefeed::python
