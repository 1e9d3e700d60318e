#pragma once

#include <optional>
#include <string>

#include "lakefeed/db/sink/destination.h"

// The table __syncdb_watermarks: in `schema` if it is there, else in the connection's default one.
namespace lakefeed::db::sink {

Result<std::optional<std::string>> ReadWatermark(Destination& destination,
                                                 const std::string& schema, const std::string& key);

/// Creates the table if need be.
Status WriteWatermarks(Destination& destination, const std::string& schema,
                       const StringMap& watermarks);

}  // namespace lakefeed::db::sink
