#include "lakefeed/core/context.h"

#include <thread>
#include <utility>

#include "lakefeed/core/secrets.h"

namespace lakefeed {

using std::chrono::steady_clock;

Status CancelledError() { return Fail(ErrorKind::kCancelled, "interrupted; nothing was changed"); }

Status Cancellation::Check() const { return requested() ? CancelledError() : Status::OK(); }

Status Cancellation::Sleep(std::chrono::milliseconds duration) const {
  const auto deadline = steady_clock::now() + duration;
  while (!requested() && steady_clock::now() < deadline) {
    std::this_thread::sleep_until(
        std::min(deadline, steady_clock::now() + std::chrono::milliseconds(10)));
  }
  return Check();
}

void Progress::Begin(std::string phase, int64_t expected_rows) {
  const std::scoped_lock lock(mutex_);
  phase_ = std::move(phase);
  expected_rows_ = expected_rows;
  began_ = steady_clock::now();
  rows_ = 0;
}

Progress::Sample Progress::sample() const {
  const std::scoped_lock lock(mutex_);
  return {phase_, rows_.load(), expected_rows_, SecondsSince(began_)};
}

void Context::Notice(std::string text) {
  text = Printable(MaskSecrets(std::move(text)));
  const std::scoped_lock lock(mutex_);
  if (!Contains(notices_, text)) notices_.push_back(std::move(text));
}

Names Context::notices() const {
  const std::scoped_lock lock(mutex_);
  return notices_;
}

double SecondsSince(steady_clock::time_point start) {
  return std::chrono::duration<double>(steady_clock::now() - start).count();
}

}  // namespace lakefeed
