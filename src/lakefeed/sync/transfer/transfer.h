#pragma once

#include "lakefeed/core/context.h"
#include "lakefeed/core/json.h"

// Rows between a database and a file. The arguments are those of the Python functions, and both
// return the number of rows.
namespace lakefeed::sync {

/// Writes `table` or `query` of `source` to `file`. A query that ends in ".sql" names a file.
Result<int64_t> Export(const Json& arguments, Context& context);

/// Adds the rows of `file` to `table` of `destination` in one transaction, or with `replace` puts
/// them in the place of its own.
Result<int64_t> Import(const Json& arguments, Context& context);

}  // namespace lakefeed::sync
