#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace lakefeed {

/// What a container, or any other control group, allows this process.
struct ContainerLimits {
  std::optional<int> cores;  ///< Its share of processor time, rounded up.
  std::optional<int64_t> memory_bytes;
};

/// The tightest limits of this process's groups and of those above them, in cgroup v1 or v2.
/// `root` stands in front of /proc and /sys.
ContainerLimits ReadContainerLimits(const std::string& root = "");

/// The cores that this process may run on and keep busy.
int AvailableCores();

}  // namespace lakefeed
