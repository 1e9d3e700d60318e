#pragma once

#include <memory>

#include "lakefeed/db/sink/destination.h"

namespace lakefeed::db::sink {

/// The one algorithm for all engines. Rows go straight into the table where nothing there has to be
/// matched, and otherwise into a temporary table, from which Apply merges them.
Result<std::unique_ptr<Sink>> OpenTableSink(DestinationPtr destination, const TableName& table,
                                            bool dry_run, Context& context);

}  // namespace lakefeed::db::sink
