#pragma once

#include "lakefeed/delta/log/snapshot.h"

namespace lakefeed::delta {

/// Refuses a `delta.` property that we cannot honour, or whose value is not valid.
Status CheckProperties(const StringMap& properties);

/// Checks the definition that a table is `wanted` to have, and fills in what follows from it: its
/// id, column mapping, the schema's text and the protocol.
Result<Snapshot> CompleteMetadata(const Snapshot& before, Snapshot wanted);

}  // namespace lakefeed::delta
