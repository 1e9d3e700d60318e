#pragma once

#include <optional>
#include <string>

#include "lakefeed/core/error.h"
#include "lakefeed/core/json.h"

// SyncDB's file of watermarks: one JSON object, changed under a lock on FILE.lock.
namespace lakefeed::sync {

inline const std::string kDefaultWatermarkFile = ".syncdb_watermarks.json";

/// Empty if the file or the key is missing.
Result<std::optional<Json>> ReadWatermarkFile(const std::string& path, const std::string& key);

Status SaveWatermarkFile(const std::string& path, const std::string& key, const Json& value);

}  // namespace lakefeed::sync
