#pragma once

#include "lakefeed/expr/lexer.h"
#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

/// Reads `INTERVAL ...`, or gives a null pointer and reads nothing: a column may have that name.
Result<NodePtr> ParseInterval(Tokens& tokens);

}  // namespace lakefeed::expr
