#include "lakefeed/expr/logic.h"

#include "lakefeed/expr/cast.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {

Result<NodePtr> Condition(const NodePtr& value, std::string_view subject) {
  if (value->type->id() == Type::BOOL) return value;
  if (value->type->id() == Type::NA) return Null(arrow::boolean());
  return Fail(ErrorKind::kUsage, "{} needs a boolean, not {}", subject, SqlName(*value->type));
}

NodePtr Junction(Op op, const Nodes& conditions) {
  if (conditions.empty()) return Boolean(op == Op::kAnd);
  if (conditions.size() == 1) return conditions.front();
  Node node{.op = op, .type = arrow::boolean()};
  for (const NodePtr& condition : conditions) {
    if (condition->op == op) {
      node.args.insert(node.args.end(), condition->args.begin(), condition->args.end());
    } else {
      node.args.push_back(condition);
    }
  }
  return Finish(std::move(node));
}

NodePtr Not(const NodePtr& condition) {
  return Finish({.op = Op::kNot,
                 .type = arrow::boolean(),
                 .args = {condition},
                 .kernel = ArrowKernel("invert")});
}

NodePtr IsNull(const NodePtr& value) {
  return Finish({.op = Op::kIsNull,
                 .type = arrow::boolean(),
                 .args = {value},
                 .kernel = ArrowKernel("is_null")});
}

NodePtr IsTrue(const NodePtr& condition) {
  return Finish(
      {.op = Op::kCoalesce, .type = arrow::boolean(), .args = {condition, Boolean(false)}});
}

Result<NodePtr> Case(Nodes parts) {
  Nodes values;
  for (size_t i = 0; i + 1 < parts.size(); i += 2) {
    ARROW_ASSIGN_OR_RAISE(parts[i], Condition(parts[i], "a branch of CASE or if"));
    values.push_back(parts[i + 1]);
  }
  values.push_back(parts.back());
  ARROW_ASSIGN_OR_RAISE(values, ToCommonType(std::move(values), "CASE or if"));
  for (size_t i = 1; i < parts.size(); i += 2) parts[i] = values[i / 2];
  parts.back() = values.back();
  return Finish({.op = Op::kCase, .type = values.back()->type, .args = std::move(parts)});
}

Result<NodePtr> Coalesce(const Nodes& values) {
  ARROW_ASSIGN_OR_RAISE(const Nodes args, ToCommonType(values, "coalesce"));
  return Finish({.op = Op::kCoalesce, .type = args.front()->type, .args = args});
}

}  // namespace lakefeed::expr
