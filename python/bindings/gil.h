#pragma once

#include <cxxabi.h>
#include <unistd.h>

#include <nanobind/nanobind.h>

#include "lakefeed/core/context.h"

namespace lakefeed::python {

/// Makes a call to Python's C API that may take the GIL. At exit, Python ends any other thread that
/// does, by unwinding it, which destructors do not survive. This one sleeps for good instead.
template <typename Body>
auto OrSleepAtExit(const Body& body) {
  try {
    return body();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

/// Runs `body`, which gives a Status or a Result, under the GIL and from any thread. Once Python is
/// exiting, it is cancelled instead.
template <typename Body>
auto WithGil(const Body& body) -> decltype(body()) {
  if (Py_IsInitialized() == 0) return CancelledError();
  return OrSleepAtExit([&] {
    const PyGILState_STATE state = PyGILState_Ensure();
    auto outcome = CatchExceptions(body);
    PyGILState_Release(state);
    return outcome;
  });
}

/// Releases the GIL, if this thread holds it and another could still take it.
class WithoutGil {
 public:
  WithoutGil()
      : state_(Py_IsInitialized() != 0 && PyGILState_Check() != 0 ? PyEval_SaveThread() : nullptr) {
  }
  ~WithoutGil() {
    if (state_ != nullptr) OrSleepAtExit([this] { PyEval_RestoreThread(state_); });
  }
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* state_;
};

}  // namespace lakefeed::python
