#pragma once

#include <cstdint>
#include <string>

namespace lakefeed {

/// Names one process for all time, although process ids are reused.
struct ProcessId {
  std::string machine;  ///< One boot of one kernel, and one process namespace in it.
  int64_t pid = 0;
  std::string started;
};

ProcessId ThisProcess();

/// True only if that is certain, which it never is for another machine or container.
bool HasEnded(const ProcessId& process);

std::string HostName();

}  // namespace lakefeed
