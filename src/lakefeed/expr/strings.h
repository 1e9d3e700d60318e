#pragma once

#include <cstdint>
#include <string_view>

#include "lakefeed/expr/node.h"

namespace lakefeed::expr {

/// Casts each value to a string, unless all are binary and `keep_binary` is set.
Result<Nodes> AsStrings(Nodes values, bool keep_binary = false);

/// The bytes of the first UTF-8 character of `text`, which is not empty.
size_t CharacterSize(std::string_view text);

enum class Ends : uint8_t { kLeft, kRight, kBoth };

// These take the arguments of Spark's functions, in Spark's order.
Result<NodePtr> Length(const Nodes& args);
Result<NodePtr> ToLower(const Nodes& args);
Result<NodePtr> ToUpper(const Nodes& args);
Result<NodePtr> Trim(const Nodes& args, Ends ends);
Result<NodePtr> Substring(const Nodes& args);
Result<NodePtr> Concat(const Nodes& args);
Result<NodePtr> Replace(const Nodes& args);

}  // namespace lakefeed::expr
