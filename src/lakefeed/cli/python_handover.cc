#include "lakefeed/cli/python_handover.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <vector>

namespace lakefeed::cli {
namespace {

Names Pythons() {
  if (const char* chosen = std::getenv("LAKEFEED_PYTHON"); chosen != nullptr && *chosen != '\0')
    return {chosen};
  std::error_code ignored;
  const auto folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  return {folder / "python3", "python3"};
}

}  // namespace

Status RunInPython(const std::string& module, const Names& arguments, std::string_view purpose) {
  std::fflush(nullptr);
  for (const std::string& python : Pythons()) {
    // Without -P, a file in the current folder could stand in for one of our imports.
    Names words = {python, "-P", "-m", module};
    words.insert(words.end(), arguments.begin(), arguments.end());
    std::vector<char*> pointers;
    for (std::string& word : words) pointers.push_back(word.data());
    pointers.push_back(nullptr);
    execvp(python.c_str(), pointers.data());
  }
  return Fail(ErrorKind::kUsage,
              "{} needs Python, and none could be started; set LAKEFEED_PYTHON to one that has "
              "the lakefeed package",
              purpose);
}

}  // namespace lakefeed::cli
