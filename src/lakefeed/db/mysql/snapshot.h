#pragma once

#include <memory>
#include <vector>

#include "lakefeed/db/mysql/catalog.h"

namespace lakefeed::db::mysql {

using Connections = std::vector<Borrowed<Connection>>;

/// Begins a transaction that holds the subject's definition still. Its first read of a row takes
/// the snapshot. Taken before the lock, that could show a table that was swapped in as empty.
Status HoldDefinition(Connection& connection, const Subject& subject, const Cancellation& stop);

/// Makes that first read too, except of a view or a query, where it could cost as much as the load.
Result<Moment> ReadMoment(Connection& connection, const Subject& subject, const Cancellation& stop);

/// Replaces the one connection, which must not have given rows yet, by up to `count` whose
/// snapshots show the same rows of an InnoDB table. If that cannot be proved, one remains.
Status ShareSnapshot(Connections& connections, int count, const Settings& settings,
                     const std::shared_ptr<Pool>& pool, const Subject& subject,
                     const Cancellation& stop);

}  // namespace lakefeed::db::mysql
