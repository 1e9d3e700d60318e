#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakefeed/delta/log/snapshot.h"
#include "lakefeed/expr/expression.h"

namespace lakefeed::delta {

/// A predicate over a table's schema, or none for every row.
using Filter = std::optional<expr::Expression>;

/// An empty `sql` gives no filter.
Result<Filter> MakeFilter(const Snapshot& snapshot, const std::string& sql);

/// False only if the partition values and statistics of `file` prove that no row passes `filter`.
bool MayMatch(const Snapshot& snapshot, const DataFile& file, const Filter& filter);

std::vector<DataFile> FilesThatMayMatch(const Snapshot& snapshot, const Filter& filter);

}  // namespace lakefeed::delta
