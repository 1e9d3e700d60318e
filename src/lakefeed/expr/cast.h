#pragma once

#include <cstdint>

#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

enum class CastMode : uint8_t {
  kCast,   ///< Spark's CAST: rounds or truncates, and fails on what is malformed or out of range.
  kTry,    ///< NULL where kCast fails.
  kExact,  ///< Also fails where kCast would lose something, unless the new type is a float.
};

Result<NodePtr> Cast(const NodePtr& value, const TypePtr& to, CastMode mode = CastMode::kCast);

/// Casts all to the type they have in common. `subject` names the operation for a message.
Result<Nodes> ToCommonType(Nodes values, std::string_view subject);

}  // namespace lakefeed::expr
