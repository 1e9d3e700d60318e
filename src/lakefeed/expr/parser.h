#pragma once

#include <string_view>

#include "lakefeed/expr/expression.h"
#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

/// Parses `sql`, binding names and checking types on the way.
Result<NodePtr> Parse(std::string_view sql, const Scope& scope);

}  // namespace lakefeed::expr
