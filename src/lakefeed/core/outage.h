#pragma once

#include "lakefeed/core/error.h"

namespace lakefeed {

/// Whether a read failed without saying anything about what it asked for. Such a failure must not
/// be explained as a missing or damaged file.
inline bool IsOutageOrStop(const Status& status) {
  return IsKind(status, ErrorKind::kUnavailable) || IsKind(status, ErrorKind::kCancelled);
}

}  // namespace lakefeed
