#pragma once

#include "lakefeed/expr/node.h"

// Taking arrays, maps and structs apart, and making structs.
namespace lakefeed::expr {

Result<NodePtr> Size(const Nodes& args);

/// `value[key]`: an array's element counted from 0, a map's value, or a struct's field.
Result<NodePtr> Subscript(const NodePtr& value, const NodePtr& key);

NodePtr FieldAt(const NodePtr& parent, int index);

/// A struct that is never NULL. `fields` have the types that `type` gives them.
NodePtr MakeStruct(const TypePtr& type, Nodes fields);

Result<NodePtr> NamedStruct(const Nodes& args);

}  // namespace lakefeed::expr
