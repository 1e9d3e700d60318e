#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/budget.h"
#include "lakefeed/core/context.h"
#include "lakefeed/core/row_set.h"

namespace lakefeed::sync {

/// The rows of a stream that a later row repeats in `columns`. A row with a NULL there repeats
/// none. `open` must give the same `rows` each time, and is called as often as the budget needs.
Result<RowSet> FindRepeated(const std::function<ReaderPtr()>& open, int64_t rows,
                            const std::vector<int>& columns, const Budget& budget,
                            const Cancellation& cancellation);

}  // namespace lakefeed::sync
