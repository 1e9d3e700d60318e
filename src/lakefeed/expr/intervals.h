#pragma once

#include "lakefeed/expr/arithmetic.h"

namespace lakefeed::expr {

/// Arithmetic that takes or gives an interval. A null pointer if there is none for these types.
Result<NodePtr> IntervalArithmetic(Operator op, const NodePtr& left, const NodePtr& right);

NodePtr NegateInterval(const NodePtr& interval);

}  // namespace lakefeed::expr
