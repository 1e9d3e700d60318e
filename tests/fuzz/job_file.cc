#include <fstream>

#include "../support/temp_folder.h"
#include "lakefeed/sync/parse/parse.h"
#include "targets.h"

namespace lakefeed::fuzz {

Status JobFile(std::string_view input) {
  static const TempFolder kFolder;
  const std::string path = kFolder.path() + "/job.yaml";
  std::filesystem::remove(path);  // Truncating a file is slow on some file systems.
  std::ofstream(path, std::ios::binary) << input;
  Context context;
  const Status status = sync::ReadJobFile(path, context).status();
  Require(status.ok() || IsKind(status, ErrorKind::kUsage));
  return status;
}

}  // namespace lakefeed::fuzz
