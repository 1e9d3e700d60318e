#pragma once

#include "lakefeed/delta/edit/options.h"

namespace lakefeed::delta {

/// Refuses a folder that has no table and holds files that are not ours: cleaning up a table
/// removes whatever else is in its folder.
Status CheckFolderIsFree(const Table& empty);

/// Gives `transaction` the definition that a write of data like `data` leaves the table with.
Status PlanDefinition(Transaction& transaction, const arrow::Schema& data,
                      const WriteOptions& options, Context& context);

/// Does what a change of properties asks of the rows that stay: checks them against new
/// constraints, and refuses row tracking while they have no ids.
Status PrepareExistingRows(Transaction& transaction, const Budget& budget, Context& context);

}  // namespace lakefeed::delta
