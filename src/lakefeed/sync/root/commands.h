#pragma once

#include <string_view>

#include "lakefeed/core/context.h"
#include "lakefeed/core/json.h"

// The commands that take one table, or a ROOT with any number of them. Each has the keyword
// arguments of its Python function, among them `target` and `storage_options`.
namespace lakefeed::sync {

/// "erase", "prune" or "migrate". In a ROOT, a table's failure is in its part of the result and
/// does not stop the others.
Result<Json> PerformChore(std::string_view name, const Json& arguments, Context& context);

/// Gives `text`: statements or YAML that declare every table to another engine.
Result<Json> WriteCatalog(const Json& arguments, Context& context);

/// How each table has fared in its jobs or, where no job has run it, in its loads.
Result<Json> ReportStatus(const Json& arguments, Context& context);

}  // namespace lakefeed::sync
