#pragma once

#include <functional>

#include "lakefeed/core/batch.h"
#include "lakefeed/history/index/entry_set.h"

namespace lakefeed::history {

/// Passes the keys of `entries` to `body` as batches of `fields`. Raw keys are used where there
/// are any.
Status ForEachKeyBatch(const EntrySet& entries, const SchemaPtr& fields, const Budget& budget,
                       const std::function<Status(const BatchPtr&)>& body);

}  // namespace lakefeed::history
