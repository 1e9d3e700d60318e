#include "lakefeed/storage/location.h"

#include <filesystem>

#include "lakefeed/core/text.h"
#include "lakefeed/storage/remote/address.h"

namespace lakefeed::storage {

bool IsRemote(std::string_view location) {
  return IsUrl(location) && !location.starts_with("file:///") && !location.starts_with("dbfs:/");
}

Result<std::string> LocalPath(std::string_view location) {
  std::string path(location);
  if (location.starts_with("file:///"))
    path = DecodedUrl(location.substr(location.find("///") + 2));
  // As Hadoop and Spark print a path: with one slash, and not encoded.
  if (location.starts_with("file:/") && !IsUrl(location))
    path = location.substr(location.find('/'));
  if (location.starts_with("dbfs:/")) {
    path = "/" + NormalKey(location.substr(location.find('/')));
    if (!path.starts_with("/Volumes/")) path.insert(0, "/dbfs");
  }
  // Without the mount, the folders would be made on a disk that goes with the machine.
  for (const std::string mount : {"/dbfs", "/Volumes"}) {
    std::error_code ignored;
    if (!path.starts_with(mount + "/") || std::filesystem::exists(mount, ignored)) continue;
    return Fail(ErrorKind::kUsage,
                "{} is not mounted here, so there is no {}; give the URL of the storage behind it",
                mount, path);
  }
  return path;
}

}  // namespace lakefeed::storage
