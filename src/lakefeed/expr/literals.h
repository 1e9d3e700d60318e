#pragma once

#include "lakefeed/expr/lexer.h"
#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

/// Reads a literal, or gives a null pointer and reads nothing. Double quotes count as a string.
Result<NodePtr> ParseLiteral(Tokens& tokens);

/// Reads the type of a CAST.
Result<TypePtr> ParseType(Tokens& tokens);

}  // namespace lakefeed::expr
