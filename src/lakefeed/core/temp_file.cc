#include "lakefeed/core/temp_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

namespace lakefeed {
namespace {

std::string TempDirectory() {
  const char* directory = std::getenv("TMPDIR");
  return directory != nullptr && *directory != '\0' ? directory : "/tmp";
}

}  // namespace

Status TempFileError() {
  const std::string reason = std::generic_category().message(errno);
  return Fail(ErrorKind::kFailed,
              "cannot use a temporary file in {}: {}; free some space, or point TMPDIR at another "
              "folder",
              TempDirectory(), reason);
}

Result<int> OpenTempFile() {
  std::string name = TempDirectory() + "/lakefeed-XXXXXX";
  const int file = mkostemp(name.data(), O_CLOEXEC);
  if (file < 0) return TempFileError();
  unlink(name.c_str());
  return file;
}

}  // namespace lakefeed
