#pragma once

#include "lakefeed/db/sink.h"
#include "lakefeed/delta/write/transaction.h"

namespace lakefeed::sync {

/// Gives `transaction` the columns that `plan` needs. Those that the table has keep their types.
/// It records the key and the masks for `erase`.
Result<db::SchemaChanges> Define(delta::Transaction& transaction, const db::SinkPlan& plan,
                                 Context& context);

bool ReplacesAll(const db::SinkPlan& plan);

}  // namespace lakefeed::sync
