#pragma once

#include "lakefeed/expr/expression.h"
#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

/// Carries the columns' ranges up through the tree, and tells whether TRUE is within the root's.
bool RangeHasTrue(const Node& predicate, const RangeLookup& columns);

}  // namespace lakefeed::expr
