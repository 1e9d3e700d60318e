#include <fstream>

#include "lakefeed/core/machine.h"
#include "lakefeed/core/throttle.h"
#include "support.h"

namespace lakefeed {
namespace {

using std::chrono::milliseconds;

ContainerLimits LimitsWith(const std::map<std::string, std::string>& files) {
  const TempFolder root;
  for (const auto& [name, text] : files) {
    const std::filesystem::path path = root.path() + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
  return ReadContainerLimits(root.path());
}

TEST(ContainerLimits, TheTightestGroupOnTheWayUpCounts) {
  const ContainerLimits limits = LimitsWith({{"/proc/self/cgroup", "0::/pod/job"},
                                             {"/sys/fs/cgroup/pod/job/cpu.max", "max 100000"},
                                             {"/sys/fs/cgroup/pod/job/memory.max", "4096"},
                                             {"/sys/fs/cgroup/pod/cpu.max", "150000 100000"},
                                             {"/sys/fs/cgroup/pod/memory.max", "max"},
                                             {"/sys/fs/cgroup/memory.max", "8192"}});
  EXPECT_EQ(limits.cores, 2);
  EXPECT_EQ(limits.memory_bytes, 4096);
}

TEST(ContainerLimits, VersionOneUnderTheHostsPath) {
  const ContainerLimits limits =
      LimitsWith({{"/proc/self/cgroup", "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n2:pids:/"},
                  {"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000"},
                  {"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000"},
                  {"/sys/fs/cgroup/memory/memory.limit_in_bytes", "1024"}});
  EXPECT_EQ(limits.cores, 3);
  EXPECT_EQ(limits.memory_bytes, 1024);
}

TEST(ContainerLimits, NoneWithoutAQuota) {
  const ContainerLimits limits = LimitsWith({{"/proc/self/cgroup", "1:cpu:/"},
                                             {"/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1"},
                                             {"/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(limits.cores, std::nullopt);
  EXPECT_EQ(limits.memory_bytes, std::nullopt);
}

TEST(Throttle, ThreadsShareTheRateAndIdleTimeEarnsNoBurst) {
  Throttle throttle(1000);
  const auto start = Throttle::Clock::now();
  EXPECT_EQ(throttle.Book(500, start), start + milliseconds(500));
  EXPECT_EQ(throttle.Book(250, start), start + milliseconds(750));
  EXPECT_EQ(throttle.Book(250, start + milliseconds(9000)), start + milliseconds(9250));
}

}  // namespace
}  // namespace lakefeed
