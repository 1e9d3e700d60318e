#pragma once

#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

Result<NodePtr> Compare(Comparison comparison, const NodePtr& left, const NodePtr& right,
                        NanOrder nan_order = NanOrder::kHighest);

/// The operator <=>.
Result<NodePtr> NullSafeEqual(const NodePtr& left, const NodePtr& right);

Result<NodePtr> In(const NodePtr& value, const Nodes& candidates);

/// NULL for NULL.
Result<NodePtr> EqualsNan(const NodePtr& value);

/// The value that is kGreater or kLess than the others. NULLs are passed over.
Result<NodePtr> Extreme(Comparison comparison, const Nodes& values);

}  // namespace lakefeed::expr
