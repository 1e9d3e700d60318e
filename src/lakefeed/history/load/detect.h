#pragma once

#include <functional>

#include "lakefeed/history/index/key_index.h"
#include "lakefeed/history/load/comparer.h"

// Comparing in this process.
namespace lakefeed::history {

/// Finds the changes in the cheapest way that the mode allows and the index can be trusted for.
Result<Changes> DetectChanges(const Session& session, const KeyIndex& index);

/// Finds what a part of a copy lacks or has wrong, and gives a whole new index.
Result<Changes> CompleteCopy(const Session& session, const KeyIndex& copied);

/// Reads every row, passes it to `write(worker, batch)`, and gives a whole new index.
Result<Changes> CopyAllRows(const Session& session, const KeyIndex& index,
                            const std::function<Status(int, const BatchPtr&)>& write);

}  // namespace lakefeed::history
