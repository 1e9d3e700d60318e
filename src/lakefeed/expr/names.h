#pragma once

#include <string_view>

#include "lakefeed/expr/expression.h"
#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

/// Whether a relation has a column of this name, in any letter case.
bool NamesColumn(const Scope& scope, std::string_view name);

Result<NodePtr> Field(const NodePtr& parent, const std::string& name);

/// `parts` are an optional alias, a column, and struct fields. An alias wins over a column of the
/// same name.
Result<NodePtr> Resolve(const Scope& scope, const Names& parts);

}  // namespace lakefeed::expr
