#pragma once

#include "lakefeed/history/read.h"
#include "lakefeed/history/spread/stages.h"

// Loads on a cluster. This process plans and commits, and no row or key passes through it.
namespace lakefeed::history {

/// `arguments` are those of ParseLoadOptions, with the members of a Division and `batch_rows`.
Result<Json> SpreadLoad(const Json& arguments, const delta::Cluster& cluster, Context& context);

/// Does all of a load but the append; see prepared.h. The result also has the `ticket`, and the
/// `target` as tasks find it.
Result<Json> PrepareLoad(const Json& arguments, const delta::Cluster& cluster, Context& context);

/// Plans a full load without a target: an `order` and the `slices`, for ReadSlice.
Result<Json> PlanSlices(const Json& arguments, Context& context);
Result<RowSource> ReadSlice(const Json& order, const std::string& slice);

}  // namespace lakefeed::history
