#pragma once

#include "lakefeed/delta/log/table.h"

// What a commit can be given only when its version is known. `latest` is the version before it, and
// `planned` the table's definition after it.
namespace lakefeed::delta {

/// "Row Tracking" in the protocol: fresh row ids for new files, and the new high-water mark.
Status StampRowIds(const Table& latest, const Snapshot& planned, bool keeps_row_ids,
                   Actions& commit);

/// "In-Commit Timestamps" in the protocol.
Status StampCommitTime(const Table& latest, const Snapshot& planned, Actions& commit);

}  // namespace lakefeed::delta
