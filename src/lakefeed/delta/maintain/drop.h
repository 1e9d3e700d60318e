#pragma once

#include "lakefeed/core/context.h"
#include "lakefeed/storage/storage.h"

namespace lakefeed::delta {

/// Deletes a table's files, but nothing in a folder that has no log. If it is cut short, the table
/// fails to read rather than showing an older version, and another call finishes the work.
Status DropTable(storage::Storage& storage, const Cancellation& cancellation);

}  // namespace lakefeed::delta
