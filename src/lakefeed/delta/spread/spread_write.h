#pragma once

#include "lakefeed/delta/spread/job.h"

// A write of rows that are already spread over a cluster.
namespace lakefeed::delta {

/// `arguments` are those of PerformWrite. `cluster` is given no tasks: it calls WritePart for each
/// part of the rows.
Result<Json> SpreadWrite(const Json& arguments, const SchemaPtr& schema, const Cluster& cluster,
                         Context& context);

Result<std::string> WritePart(const std::string& common, const ReaderPtr& rows, Context& context);

}  // namespace lakefeed::delta
