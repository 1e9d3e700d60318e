#include "tokens.h"

#include <future>
#include <thread>

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "gil.h"
#include "lakefeed/core/stop_scope.h"
#include "lakefeed/storage/http/message.h"
#include "lakefeed/storage/token_lender.h"

namespace lakefeed::python {
namespace {

namespace nb = nanobind;

// Under the GIL. Nobody may be waiting for this thread any more, so Python can exit in the middle.
Result<storage::LentToken> CallCredential(const std::string& handle, const std::string& scope) {
  try {
    const nb::object answer = nb::steal(OrSleepAtExit([&] {
      PyObject* lender = PyImport_ImportModule("lakefeed._credentials");
      if (lender == nullptr) return lender;
      PyObject* result = PyObject_CallMethod(lender, "token", "ss", handle.c_str(), scope.c_str());
      Py_DecRef(lender);
      return result;
    }));
    if (!answer.is_valid()) throw nb::python_error();
    auto [token, expires] = nb::cast<std::pair<std::string, int64_t>>(answer);
    return storage::LentToken{std::move(token), expires * 1000};
  } catch (const nb::python_error& error) {
    return Fail(ErrorKind::kUsage, "the credential gave no token ({})",
                storage::Gist(nb::str(error.value()).c_str()));
  }
}

// On a thread of its own, since whoever holds the GIL may be waiting for this one to stop.
Result<storage::LentToken> Lend(const std::string& handle, const std::string& scope) {
  constexpr std::chrono::milliseconds kCheckEvery(50);
  if (StopScope::Requested()) return CancelledError();
  std::packaged_task task(
      [handle, scope] { return WithGil([&] { return CallCredential(handle, scope); }); });
  auto token = task.get_future();
  std::thread(std::move(task)).detach();
  while (token.wait_for(kCheckEvery) != std::future_status::ready) {
    if (StopScope::Requested()) return CancelledError();
  }
  return CatchExceptions([&] { return token.get(); });
}

}  // namespace

void LendTokens() { storage::SetTokenLender(Lend); }

}  // namespace lakefeed::python
