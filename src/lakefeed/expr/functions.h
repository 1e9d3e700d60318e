#pragma once

#include <string_view>

#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

/// Refuses a name that is not one of the supported functions.
Status CheckFunction(std::string_view name);

Result<NodePtr> CallFunction(std::string_view name, const Nodes& args);

}  // namespace lakefeed::expr
