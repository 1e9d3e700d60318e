#pragma once

#include <memory>
#include <string>

#include "lakefeed/db/sink/destination.h"

namespace lakefeed::db::sqlserver {

/// Sends each batch of rows as one JSON parameter, which OPENJSON takes apart. Unlike bulk copy and
/// table-valued parameters, that works alike through every driver.
std::unique_ptr<sink::RowWriter> MakeWriter(sink::Destination& destination,
                                            const std::string& table, sink::Columns columns);

}  // namespace lakefeed::db::sqlserver
