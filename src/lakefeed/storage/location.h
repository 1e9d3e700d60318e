#pragma once

#include <string>
#include <string_view>

#include "lakefeed/core/error.h"

namespace lakefeed::storage {

/// Whether a user's `location` is in an object store.
bool IsRemote(std::string_view location);

/// The path of a location that is not, which may be a `file:` or `dbfs:` URL.
Result<std::string> LocalPath(std::string_view location);

}  // namespace lakefeed::storage
