#pragma once

#include <cstdint>
#include <string_view>

#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

enum class Place : uint8_t { kStart, kEnd, kAnywhere };

/// startswith, endswith or contains.
Result<NodePtr> HasPart(const Nodes& args, Place place);

Result<NodePtr> Like(const NodePtr& value, const NodePtr& pattern, char escape, bool ignore_case);

Result<NodePtr> RegexLike(const NodePtr& value, const NodePtr& pattern);

}  // namespace lakefeed::expr
