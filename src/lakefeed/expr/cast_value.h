#pragma once

#include "lakefeed/expr/kernels.h"

namespace lakefeed::expr {

/// The row's first argument as a value of `to`, by the rules of Spark's CAST. With `exact`,
/// whatever CAST would round or cut off is an error too, unless `to` is a float.
Result<Cell> CastValue(const Row& row, const arrow::DataType& to, bool exact);

}  // namespace lakefeed::expr
