#pragma once

#include <cstdint>

#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

/// An array of `rows` values, or a scalar that stands for all of them. `rows` is not zero.
Result<Datum> EvaluateNode(const Node& node, const arrow::ArrayVector& columns, int64_t rows);

/// Runs the node's kernel. Scalars alone give a scalar.
Result<Datum> ApplyKernel(const Node& node, Datums args);

}  // namespace lakefeed::expr
