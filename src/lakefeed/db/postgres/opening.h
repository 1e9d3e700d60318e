#pragma once

#include <memory>

#include "lakefeed/db/postgres/catalog.h"
#include "lakefeed/db/postgres/snapshot_holder.h"

namespace lakefeed::db::postgres {

/// A subject as the transaction that reads it sees it.
struct Opening {
  Snapshot snapshot;
  Description description;
  std::shared_ptr<SnapshotHolder> holder;  ///< Set if the snapshot is the pool's.
};

/// Begins that transaction: under the pool's snapshot if the selector allows it and it is exact.
Result<Opening> OpenSubject(Connection& connection, const StringMap& parameters,
                            const Selector& selector, const Subject& subject,
                            const Cancellation& stop);

}  // namespace lakefeed::db::postgres
