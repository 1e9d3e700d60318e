#include "call.h"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <future>
#include <list>

#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "gil.h"
#include "lakefeed/core/stop_scope.h"

namespace lakefeed::python {
namespace {

constexpr std::chrono::milliseconds kSignalCheckEvery(50);
// Work that waits for a Python function never ends once Python has.
constexpr std::chrono::seconds kExitPatience(2);

std::atomic<int64_t> retryable_failures = 0;

struct RunningCall {
  Cancellation* stop;
  std::shared_future<void> done;
  pid_t process = getpid();
};

void StopRunningCalls();

// The GIL guards the list. It is never destroyed, since that would wait for its threads.
std::list<RunningCall>& RunningCalls() {
  static std::list<RunningCall>* const kCalls = [] {
    Py_AtExit(StopRunningCalls);
    return new std::list<RunningCall>;
  }();
  return *kCalls;
}

// Python does not wait for a daemon thread, and exiting destroys what its call uses in Arrow,
// OpenSSL and here. A fork has its parent's list without the threads.
void StopRunningCalls() {
  const auto deadline = std::chrono::steady_clock::now() + kExitPatience;
  for (const RunningCall& call : RunningCalls()) {
    if (call.process == getpid()) call.stop->Request();
  }
  for (const RunningCall& call : RunningCalls()) {
    if (call.process == getpid()) call.done.wait_until(deadline);
  }
}

bool EndsSoon(const std::shared_future<void>& done) {
  const WithoutGil unlocked;
  return done.wait_for(kSignalCheckEvery) == std::future_status::ready;
}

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

void RunAside(Cancellation& stop, const std::function<void()>& work) {
  const std::shared_future<void> done = std::async(std::launch::async, [&] {
    const StopScope scope(&stop);
    work();
  });
  const auto call = RunningCalls().insert(RunningCalls().end(), {&stop, done});
  bool interrupted = false;
  while (!EndsSoon(done)) {
    interrupted = interrupted || PyErr_CheckSignals() != 0;
    if (interrupted) stop.Request();
  }
  RunningCalls().erase(call);
  if (interrupted) throw nanobind::python_error();
  done.get();
}

}  // namespace lakefeed::python
