#pragma once

#include "lakefeed/delta/log/actions.h"
#include "lakefeed/delta/log/listing.h"
#include "lakefeed/storage/storage.h"

namespace lakefeed::delta {

Result<Actions> ReadCheckpoint(storage::Storage& storage, const CheckpointFiles& checkpoint);

/// The paths of the sidecar files that a checkpoint names.
Result<Names> SidecarsOf(storage::Storage& storage, const CheckpointFiles& checkpoint);

}  // namespace lakefeed::delta
