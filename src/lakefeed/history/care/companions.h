#pragma once

#include <vector>

#include "lakefeed/delta/write/transaction.h"
#include "lakefeed/history/index/workspace.h"

// What depends on a history, and must follow when a chore has changed its current rows.
namespace lakefeed::history {

/// Lets `--detect log` go on from the table's position, and then compare every row.
void CarryLogMark(delta::Transaction& transaction, delta::Operation& operation);

/// Brings the current tables and sql2deltalake's list of keys up to date, and returns them.
Result<std::vector<delta::Table>> TendCompanions(const Workspace& workspace,
                                                 const delta::Table& table);

/// Deletes the key index and the other caches, here and on this machine, and the work tables that
/// sql2deltalake left.
Status DiscardCaches(const delta::Table& table, Context& context);

}  // namespace lakefeed::history
