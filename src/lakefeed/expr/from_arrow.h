#pragma once

#include <string_view>

#include "lakefeed/expr/expression.h"
#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

/// Translates what arrow::compute::Serialize wrote.
Result<NodePtr> ImportArrowExpression(std::string_view serialized, const Scope& scope);

}  // namespace lakefeed::expr
