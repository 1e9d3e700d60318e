#pragma once

#include <vector>

#include "lakefeed/delta/changes/plan.h"
#include "lakefeed/delta/log/schema.h"

namespace lakefeed::delta {

/// For each era, the field that holds each column of the last era, or a null pointer. Where the
/// columns were replaced, one goes on if it keeps its name, and a type that holds the old values.
std::vector<arrow::FieldVector> TraceColumns(const std::vector<Era>& eras, Context& context);

/// Whether a column of `after` may not hold the values that it had in `before`, as after a restore.
bool Narrows(const Table& before, const Table& after);

}  // namespace lakefeed::delta
