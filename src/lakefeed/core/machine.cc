#include "lakefeed/core/machine.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <thread>

#include "lakefeed/core/text.h"

namespace lakefeed {
namespace {

/// The numbers at the start of a file. "max" and -1, which mean no limit, end them.
std::vector<int64_t> NumbersIn(const std::string& path) {
  std::ifstream file(path);
  std::vector<int64_t> numbers;
  for (int64_t number = 0; file >> number && number > 0;) numbers.push_back(number);
  return numbers;
}

template <typename T>
void Tighten(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

void AddLimitsOf(const std::string& group, ContainerLimits& limits) {
  std::vector<int64_t> share = NumbersIn(group + "/cpu.max");
  for (const char* name : {"/cpu.cfs_quota_us", "/cpu.cfs_period_us"}) {
    for (const int64_t number : NumbersIn(group + name)) share.push_back(number);
  }
  if (share.size() == 2) Tighten(limits.cores, static_cast<int>(1 + ((share[0] - 1) / share[1])));
  for (const char* name : {"/memory.max", "/memory.limit_in_bytes"}) {
    for (const int64_t bytes : NumbersIn(group + name)) Tighten(limits.memory_bytes, bytes);
  }
}

}  // namespace

ContainerLimits ReadContainerLimits(const std::string& root) {
  ContainerLimits limits;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "number:controllers:path", without controllers in v2.
  for (std::string number, controllers, path; std::getline(groups, number, ':') &&
                                              std::getline(groups, controllers, ':') &&
                                              std::getline(groups, path);) {
    const Names wanted = {"", "cpu", "cpu,cpuacct", "cpuacct,cpu", "memory"};
    if (!Contains(wanted, controllers)) continue;
    std::string mount = root;
    mount.append("/sys/fs/cgroup/").append(controllers);
    // Inside a container the path may be the host's, and only the top of it exists.
    for (size_t end = path.size(); end != std::string::npos && end > 0;
         end = path.rfind('/', end - 1)) {
      AddLimitsOf(mount + path.substr(0, end), limits);
    }
    AddLimitsOf(mount, limits);
  }
  return limits;
}

int AvailableCores() {
  static const std::optional<int> kShare = ReadContainerLimits().cores;
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  return std::max(1, std::min(cores, kShare.value_or(cores)));
}

}  // namespace lakefeed
