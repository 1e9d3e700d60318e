#pragma once

#include <functional>
#include <utility>

#include <nanobind/nanobind.h>

#include "lakefeed/core/context.h"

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

inline void Unwrap(const Status& status) {
  if (!status.ok()) Raise(status);
}

/// Runs `work` on another thread, without the GIL. This thread stays free to run Python's signal
/// handlers; if one raises, `stop` is requested and that exception goes on once the work has ended.
void RunAside(Cancellation& stop, const std::function<void()>& work);

/// Runs `work(context)` in that way, and unwraps the Status or the Result that it gives.
template <typename Work>
auto CallWith(Context& context, const Work& work) {
  decltype(work(context)) outcome;
  RunAside(context.cancellation(),
           [&] { outcome = CatchExceptions([&] { return work(context); }); });
  return Unwrap(std::move(outcome));
}

/// The same, in a context of its own.
template <typename Work>
auto Call(const Work& work) {
  Context context;
  return CallWith(context, work);
}

}  // namespace lakefeed::python
