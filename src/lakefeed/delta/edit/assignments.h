#pragma once

#include <map>

#include "lakefeed/core/json.h"
#include "lakefeed/expr/expression.h"

namespace lakefeed::delta {

/// The new value of each column of `table` that `values` sets, as a whole or in fields such as
/// `a.b`. The other fields of a struct are kept if `updates`, when the table comes first in
/// `scope`, and are otherwise NULL.
Result<std::map<int, expr::Expression>> BindAssignments(const StringMap& values,
                                                        const arrow::Schema& table,
                                                        const expr::Scope& scope, bool updates);

}  // namespace lakefeed::delta
