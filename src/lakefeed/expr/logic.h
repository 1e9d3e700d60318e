#pragma once

#include <string_view>

#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

/// Refuses what is not boolean; a bare NULL is. `subject` names the user of the condition.
Result<NodePtr> Condition(const NodePtr& value, std::string_view subject);

/// AND or OR over conditions, as one flat node.
NodePtr Junction(Op op, const Nodes& conditions);

NodePtr Not(const NodePtr& condition);
NodePtr IsNull(const NodePtr& value);

/// FALSE in place of NULL.
NodePtr IsTrue(const NodePtr& condition);

/// `parts` are pairs of a condition and a value, then the ELSE value.
Result<NodePtr> Case(Nodes parts);

Result<NodePtr> Coalesce(const Nodes& values);

}  // namespace lakefeed::expr
