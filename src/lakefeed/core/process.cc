#include "lakefeed/core/process.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

#include "lakefeed/core/text.h"

namespace lakefeed {
namespace {

// Positions in /proc/PID/stat, counted from the field after the command's name.
constexpr size_t kStateField = 0;
constexpr size_t kStartTimeField = 19;

std::string FirstLine(const std::string& path) {
  std::string line;
  std::ifstream file(path);
  std::getline(file, line);
  return line;
}

std::string StatField(int64_t pid, size_t field) {
  const std::string line = FirstLine("/proc/" + std::to_string(pid) + "/stat");
  std::istringstream rest(line.substr(line.rfind(')') + 1));
  const Names fields(std::istream_iterator<std::string>(rest), {});
  return field < fields.size() ? fields[field] : "";
}

std::string Machine() {
  std::error_code error;
  const std::string boot = FirstLine("/proc/sys/kernel/random/boot_id");
  const std::string processes = std::filesystem::read_symlink("/proc/self/ns/pid", error).string();
  return boot.empty() || error ? "" : boot + " " + processes;
}

}  // namespace

ProcessId ThisProcess() { return {Machine(), getpid(), StatField(getpid(), kStartTimeField)}; }

bool HasEnded(const ProcessId& process) {
  if (process.machine.empty() || process.machine != Machine() || process.pid <= 0) return false;
  if (kill(static_cast<pid_t>(process.pid), 0) != 0 && errno == ESRCH) return true;
  const std::string started = StatField(process.pid, kStartTimeField);
  return !started.empty() &&
         (started != process.started || StatField(process.pid, kStateField) == "Z");
}

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace lakefeed
