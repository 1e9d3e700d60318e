#pragma once

#include <functional>
#include <vector>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/budget.h"
#include "lakefeed/core/context.h"

namespace lakefeed::delta {

/// Passes the rows of a stream to `write` in the order of `columns`, in bounded memory. `open` is
/// called twice, and must give the same rows: first to sample them, then to deal them into ranges
/// that can each be sorted in memory.
Status SortRows(const std::function<ReaderPtr()>& open, const std::vector<int>& columns,
                bool z_order, const Budget& budget, Context& context,
                const std::function<Status(const BatchPtr&)>& write);

}  // namespace lakefeed::delta
