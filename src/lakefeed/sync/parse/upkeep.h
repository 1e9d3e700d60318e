#pragma once

#include "lakefeed/sync/job.h"
#include "lakefeed/sync/parse/node.h"

namespace lakefeed::sync {

/// An entry's keys of those names, any of which may be null.
Upkeep ReadUpkeep(const Node& prune, const Node& optimize, const Node& vacuum, NodeReader& in);

}  // namespace lakefeed::sync
