#include "streams.h"

#include <unistd.h>

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>

#include "call.h"
#include "gil.h"
#include "lakefeed/core/stop_scope.h"

namespace lakefeed::python {
namespace {

// The threads that read may need the GIL, to ask a credential for a token, so it is never held
// while waiting for them.
class Stream {
 public:
  explicit Stream(ReaderPtr rows) : rows_(std::make_unique<ReaderPtr>(std::move(rows))) {}
  ~Stream() { Close(); }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  Result<BatchPtr> Next() {
    const WithoutGil unlocked;
    const std::scoped_lock lock(mutex_);
    const Cancellation stop(StopScope::Current(), &closing_);
    const StopScope scope(&stop);
    auto batch = rows_ ? (*rows_)->Next() : CancelledError();
    if (batch.ok()) return batch;
    CountIfRetryable(batch.status());
    return Status::IOError(UserMessage(batch.status()));
  }

  void Close() {
    // A fork does not have the threads that it would wait for.
    if (getpid() != process_) {
      std::ignore = rows_.release();  // NOLINT(bugprone-unused-return-value)
      return;
    }
    const WithoutGil unlocked;
    closing_.Request();
    const std::scoped_lock lock(mutex_);
    rows_ = nullptr;
  }

 private:
  std::unique_ptr<ReaderPtr> rows_;
  pid_t process_ = getpid();
  Cancellation closing_;
  std::mutex mutex_;
};

// Python need not drop a stream before it exits, which destroys what the stream's threads use in
// Arrow, OpenSSL and here. The GIL guards the list.
std::vector<std::weak_ptr<Stream>>& OpenStreams() {
  static std::vector<std::weak_ptr<Stream>> streams = [] {
    Py_AtExit([] {
      for (const auto& each : OpenStreams()) {
        if (const auto stream = each.lock()) stream->Close();
      }
    });
    return std::vector<std::weak_ptr<Stream>>();
  }();
  return streams;
}

}  // namespace

ReaderPtr ImportStream(const nanobind::handle capsule) {
  if (capsule.is_none()) return nullptr;
  auto* stream =
      static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
  if (stream == nullptr) throw nanobind::python_error();
  return Unwrap(arrow::ImportRecordBatchReader(stream));
}

ReaderPtr OpenStream(const history::RowSource& rows) {
  auto stream = std::make_shared<Stream>(rows.open());
  std::erase_if(OpenStreams(), [](const auto& each) { return each.expired(); });
  OpenStreams().push_back(stream);
  return MakeReader(rows.schema, [stream = std::move(stream)] { return stream->Next(); });
}

}  // namespace lakefeed::python
