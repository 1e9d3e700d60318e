#pragma once

#include <string>

#include "lakefeed/storage/storage.h"

namespace lakefeed::storage {

/// Storage in a folder of a POSIX file system that has hard links. Folders that it made and that
/// are still empty go with it, so a failed first load leaves no trace.
Result<StoragePtr> OpenLocal(const std::string& folder);

}  // namespace lakefeed::storage
