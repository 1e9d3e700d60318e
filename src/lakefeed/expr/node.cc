#include "lakefeed/expr/node.h"

#include <algorithm>

#include "lakefeed/expr/evaluate.h"

namespace lakefeed::expr {
namespace {

// One level of SQL may become several nodes: conversions, and rewrites such as that of <=>.
constexpr int kMaxHeight = 4 * kMaxNesting;
constexpr int64_t kMaxWeight = 1'000'000;

}  // namespace

NodePtr Finish(Node node) {
  node.may_fail = node.traits.may_fail;
  for (const NodePtr& arg : node.args) {
    node.inputs.insert(node.inputs.end(), arg->inputs.begin(), arg->inputs.end());
    node.may_fail |= arg->may_fail;
    node.height = std::max(node.height, arg->height + 1);
    node.weight += arg->weight;
  }
  std::ranges::sort(node.inputs);
  node.inputs.erase(std::ranges::unique(node.inputs).begin(), node.inputs.end());
  if (node.inputs.empty() && CheckSize(node).ok()) {
    const auto folded = EvaluateNode(node, {}, 1);
    if (folded.ok() && folded->is_scalar()) return Constant(folded->scalar());
  }
  return std::make_shared<const Node>(std::move(node));
}

NodePtr Constant(ScalarPtr value) {
  Node node{.op = Op::kConstant, .type = value->type};
  node.value = std::move(value);
  return std::make_shared<const Node>(std::move(node));
}

NodePtr Null(const TypePtr& type) { return Constant(arrow::MakeNullScalar(type)); }

NodePtr Boolean(bool value) { return Constant(std::make_shared<arrow::BooleanScalar>(value)); }

NodePtr Text(std::string value) {
  return Constant(std::make_shared<arrow::StringScalar>(std::move(value)));
}

NodePtr Column(std::vector<int> path, TypePtr type) {
  Node node{.op = Op::kColumn, .type = std::move(type), .path = std::move(path)};
  node.inputs = {node.path.front()};
  return std::make_shared<const Node>(std::move(node));
}

NodePtr Call(TypePtr type, Nodes args, Kernel kernel, Traits traits) {
  return Finish({.type = std::move(type),
                 .args = std::move(args),
                 .kernel = std::move(kernel),
                 .traits = traits,
                 .memo = std::make_shared<Memo>()});
}

bool IsLiteral(const Node& node) { return node.op == Op::kConstant && node.value->is_valid; }

Status TooDeep() {
  return Fail(ErrorKind::kUsage, "the expression nests more than {} levels deep", kMaxNesting);
}

Status CheckSize(const Node& node) {
  if (node.height > kMaxHeight) return TooDeep();
  if (node.weight > kMaxWeight) {
    return Fail(ErrorKind::kUsage, "the expression takes more than a million operations a row");
  }
  return Status::OK();
}

}  // namespace lakefeed::expr
