#include "lakefeed/core/error.h"

#include <memory>

#include "lakefeed/core/secrets.h"
#include "lakefeed/core/text.h"

namespace lakefeed {
namespace {

class KindDetail : public arrow::StatusDetail {
 public:
  explicit KindDetail(ErrorKind kind) : kind_(kind) {}
  const char* type_id() const override { return "lakefeed::ErrorKind"; }
  std::string ToString() const override { return std::string(KindName(kind_)); }
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

struct Policy {
  std::string_view name;
  int exit_code;
  bool restart;
};

Policy PolicyOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kUsage:
      return {"usage", 2, false};
    case ErrorKind::kData:
      return {"data", 1, false};
    case ErrorKind::kCheckFailed:
      return {"check", 3, false};
    case ErrorKind::kUnavailable:
    case ErrorKind::kCommitUnknown:
      return {"retryable", 75, false};
    case ErrorKind::kInterrupted:
    case ErrorKind::kConflict:
    case ErrorKind::kDamagedCache:
      return {"retryable", 75, true};
    case ErrorKind::kCancelled:
      return {"cancelled", 130, false};
    case ErrorKind::kFailed:
    case ErrorKind::kNotFound:
      break;
  }
  return {"failed", 1, false};
}

}  // namespace

Status MakeError(ErrorKind kind, std::string message) {
  return {arrow::StatusCode::IOError, std::move(message), std::make_shared<KindDetail>(kind)};
}

ErrorKind KindOf(const Status& status) {
  const auto* detail = dynamic_cast<const KindDetail*>(status.detail().get());
  return detail != nullptr ? detail->kind() : ErrorKind::kFailed;
}

bool IsKind(const Status& status, ErrorKind kind) { return !status.ok() && KindOf(status) == kind; }

std::string_view KindName(ErrorKind kind) { return PolicyOf(kind).name; }

int ExitCode(ErrorKind kind) { return PolicyOf(kind).exit_code; }

bool IsWorthRestarting(ErrorKind kind) { return PolicyOf(kind).restart; }

Status About(std::string_view subject, const Status& status) {
  if (status.ok() || IsKind(status, ErrorKind::kCancelled)) return status;
  return Fail(KindOf(status), "{}: {}", subject, status.message());
}

std::string UserMessage(const Status& status) { return Printable(MaskSecrets(status.message())); }

}  // namespace lakefeed
