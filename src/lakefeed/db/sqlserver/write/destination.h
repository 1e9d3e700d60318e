#pragma once

#include <string>

#include "lakefeed/db/sink/destination.h"

namespace lakefeed::db::sqlserver {

Result<sink::DestinationPtr> OpenDestination(const std::string& locator, const SinkOptions& options,
                                             const Cancellation& stop);

}  // namespace lakefeed::db::sqlserver
