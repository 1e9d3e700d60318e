#pragma once

#include <functional>
#include <string>

#include "lakefeed/db/tables.h"
#include "lakefeed/sync/job.h"

namespace lakefeed::sync {

/// The Delta tables at ROOT/table and ROOT/schema/table. A selector is a table's location. Only
/// the folders that `wanted` accepts are opened; it gets a schema with an empty table name first.
Result<db::TableList> ListLake(const Endpoint& lake,
                               const std::function<bool(const db::TableName&)>& wanted,
                               const Cancellation& cancellation);

/// The table at `root`, or else those in the folders below it. A folder of sql2deltalake counts as
/// one. The table at `root` has no name. The folders that lead to a table's are its schema, with
/// dots between them.
Result<std::vector<db::ListedTable>> FindTables(const Endpoint& root,
                                                const Cancellation& cancellation);

}  // namespace lakefeed::sync
