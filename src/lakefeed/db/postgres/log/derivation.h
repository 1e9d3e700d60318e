#pragma once

#include "lakefeed/db/postgres/log/published_table.h"

// The log has no generated columns and knows nothing of a filter. Reading them from the table could
// give a later row's, so the server computes them from each change's own values.
namespace lakefeed::db::postgres {

Derivation PlanDerivation(const PublishedTable& table);

/// Refuses a filter whose verdict on a row can change while the row does not.
Status CheckFilter(Connection& connection, const PublishedTable& table, const Cancellation& stop);

/// See ChangeLog::Complete. The last column of `batch` holds each row's inputs as a tuple.
Result<ChangeBatch> Derive(Connection& connection, const PublishedTable& table, ChangeBatch batch,
                           const Cancellation& stop);

}  // namespace lakefeed::db::postgres
