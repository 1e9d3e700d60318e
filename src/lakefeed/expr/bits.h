#pragma once

#include <cstdint>

#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

enum class BitOperator : uint8_t { kAnd, kOr, kXor, kLeft, kRight, kRightUnsigned };

Result<NodePtr> Bitwise(const Nodes& args, BitOperator op);
Result<NodePtr> BitwiseNot(const NodePtr& value);

}  // namespace lakefeed::expr
