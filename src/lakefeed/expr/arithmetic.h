#pragma once

#include <cstdint>

#include "lakefeed/expr/node.h"
#include "lakefeed/expr/numbers.h"

namespace lakefeed::expr {

enum class Operator : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kRemainder, kQuotient };

Result<NodePtr> Arithmetic(Operator op, NodePtr left, NodePtr right);

/// A number as it is, and text or a bare NULL as a double. `subject` names who needs it.
Result<NodePtr> AsNumber(const NodePtr& value, std::string_view subject);

/// A count or a position, as an int.
Result<NodePtr> AsInt(const NodePtr& value, std::string_view subject);

Result<NodePtr> Negate(const NodePtr& value);
Result<NodePtr> Abs(const Nodes& args);
Result<NodePtr> Round(const Nodes& args);

/// floor or ceil.
Result<NodePtr> RoundToWhole(const NodePtr& value, Rounding rounding);

}  // namespace lakefeed::expr
