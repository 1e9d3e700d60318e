#pragma once

#include "lakefeed/sync/job.h"
#include "lakefeed/sync/parse/node.h"

namespace lakefeed::sync {

/// A locator, a folder, or a map with the fields of SyncDB's DatabaseConfig.
Endpoint ReadEndpoint(const Node& node, NodeReader& in);

}  // namespace lakefeed::sync
