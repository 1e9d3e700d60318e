#include "lakefeed/delta/write/pending.h"

#include <utility>

namespace lakefeed::delta {

Result<Table> PendingTable(const Transaction& transaction, bool replaces_all) {
  const Table& base = transaction.base();
  if (transaction.empty() && !replaces_all) return base;
  Actions before = base.snapshot().ToActions();
  if (replaces_all) before.adds.clear();
  ARROW_ASSIGN_OR_RAISE(Snapshot snapshot,
                        Replay(std::move(before), {transaction.actions()}, base.version() + 1));
  return Table(base.storage(), std::move(snapshot));
}

}  // namespace lakefeed::delta
