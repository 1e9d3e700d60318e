#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <arrow/result.h>
#include <arrow/status.h>
#include <fmt/format.h>

namespace lakefeed {

using arrow::Result;
using arrow::Status;

enum class ErrorKind : uint8_t {
  kFailed,
  kUsage,          ///< The arguments or the configuration are wrong.
  kData,           ///< A row cannot be stored as it is.
  kCheckFailed,    ///< A guard such as --max-deletes stopped the work.
  kNotFound,       ///< A file is missing from storage.
  kUnavailable,    ///< Worth retrying later, but not at once.
  kInterrupted,    ///< The source's snapshot was lost; a new one may work.
  kConflict,       ///< Another writer took the version. Nothing of ours was committed.
  kCommitUnknown,  ///< The commit may have landed, so its files must stay.
  kDamagedCache,   ///< The key index cannot be read and must be rebuilt.
  kCancelled,
};

Status MakeError(ErrorKind kind, std::string message);

template <typename... Args>
Status Fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  return MakeError(kind, fmt::format(format, std::forward<Args>(args)...));
}

/// Errors that come from Arrow count as kFailed.
ErrorKind KindOf(const Status& status);
bool IsKind(const Status& status, ErrorKind kind);
std::string_view KindName(ErrorKind kind);
int ExitCode(ErrorKind kind);

/// Whether starting the same work over, in this process, can succeed.
bool IsWorthRestarting(ErrorKind kind);

/// Puts `subject` in front of the message, keeping the kind.
Status About(std::string_view subject, const Status& status);

/// The only form in which an error leaves the engine: valid UTF-8, with secrets masked.
std::string UserMessage(const Status& status);

/// Parquet and the standard library throw; threads and public entry points must not.
template <typename Body>
auto CatchExceptions(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::exception& error) {
    return MakeError(ErrorKind::kFailed, error.what());
  }
}

}  // namespace lakefeed
