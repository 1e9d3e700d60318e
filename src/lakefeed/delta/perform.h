#pragma once

#include <string_view>

#include "lakefeed/core/context.h"
#include "lakefeed/delta/log/table.h"

// The operations that change a table, by name and with their options as JSON, so that every front
// end offers them alike.
namespace lakefeed::delta {

/// "delete", "update", "merge", "alter", "optimize", "compact", "vacuum", "checkpoint" or
/// "restore". Only a merge reads `data`. Afterwards `table` is the version that resulted.
Result<Json> Perform(std::string_view operation, Table& table, const Json& arguments,
                     const ReaderPtr& data, Context& context);

/// `arguments` has the `target`, its `storage_options`, and the options of a write.
Result<Json> PerformWrite(const Json& arguments, const ReaderPtr& data, Context& context);

/// `arguments` has the `target`, and perhaps `storage_options` and a `version` or a `timestamp`.
Result<Table> OpenTable(const Json& arguments);

}  // namespace lakefeed::delta
