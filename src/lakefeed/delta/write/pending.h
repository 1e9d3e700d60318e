#pragma once

#include "lakefeed/delta/write/transaction.h"

namespace lakefeed::delta {

/// The table as the transaction would leave it if it landed now, for reading. Its files must be
/// closed. What Transaction::SetReplacesAll would remove counts as gone only with `replaces_all`.
Result<Table> PendingTable(const Transaction& transaction, bool replaces_all = false);

}  // namespace lakefeed::delta
