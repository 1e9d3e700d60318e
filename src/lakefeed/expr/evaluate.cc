#include "lakefeed/expr/evaluate.h"

#include <algorithm>

#include "lakefeed/expr/kernels.h"

namespace lakefeed::expr {
namespace {

Datum Everywhere(bool value) { return Datum(value); }

/// Where `condition` is `wanted`. The mask has no NULLs.
Result<Datum> Where(const Datum& condition, bool wanted) {
  Datum mask = condition;
  if (!wanted) {
    ARROW_ASSIGN_OR_RAISE(mask, Compute("invert", {mask}));
  }
  if (mask.null_count() == 0) return mask;
  ARROW_ASSIGN_OR_RAISE(const Datum valid, Compute("is_valid", {mask}));
  return Compute("and_kleene", {mask, valid});
}

/// Puts `values` in the rows that `mask` picks, and NULL in the others.
Result<Datum> Spread(const Datum& values, const arrow::BooleanArray& mask) {
  if (values.is_scalar()) return values;
  arrow::Int64Builder positions;
  ARROW_RETURN_NOT_OK(positions.Reserve(mask.length()));
  int64_t next = 0;
  for (int64_t row = 0; row < mask.length(); ++row) {
    if (mask.Value(row)) {
      positions.UnsafeAppend(next++);
    } else {
      positions.UnsafeAppendNull();
    }
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr indices, positions.Finish());
  return Compute("take", {values, indices});
}

class Evaluator {
 public:
  Evaluator(const arrow::ArrayVector& columns, int64_t rows) : columns_(columns), rows_(rows) {}

  Result<Datum> Evaluate(const Node& node) const {
    switch (node.op) {
      case Op::kConstant:
        return Datum(node.value);
      case Op::kColumn:
        return Read(node);
      case Op::kAnd:
      case Op::kOr:
        return Junction(node);
      case Op::kCase:
        return Case(node);
      case Op::kCoalesce:
        return Coalesce(node);
      default:
        return Apply(node);
    }
  }

 private:
  int64_t Count(const Datum& mask) const {
    if (mask.is_scalar()) return mask.scalar_as<arrow::BooleanScalar>().value ? rows_ : 0;
    return arrow::BooleanArray(mask.array()).true_count();
  }

  /// Rows outside `mask` hold anything, but never cause an error.
  Result<Datum> EvaluateWhere(const Node& node, const Datum& mask) const {
    const int64_t reached = Count(mask);
    if (reached == 0) return Datum(arrow::MakeNullScalar(node.type));
    if (reached == rows_ || !node.may_fail) return Evaluate(node);
    arrow::ArrayVector columns(columns_.size());
    for (const int input : node.inputs) {
      ARROW_ASSIGN_OR_RAISE(const Datum kept, Compute("filter", {columns_[input], mask}));
      columns[input] = kept.make_array();
    }
    ARROW_ASSIGN_OR_RAISE(const Datum values, Evaluator(columns, reached).Evaluate(node));
    return Spread(values, arrow::BooleanArray(mask.array()));
  }

  Result<Datum> Read(const Node& node) const {
    ArrayPtr values = columns_[node.path.front()];
    for (size_t level = 1; level < node.path.size(); ++level) {
      if (values->type_id() != Type::STRUCT || node.path[level] >= values->num_fields()) break;
      ARROW_ASSIGN_OR_RAISE(values,
                            As<arrow::StructArray>(*values).GetFlattenedField(node.path[level]));
    }
    // Kernels trust the types that they were chosen for.
    const bool nested = arrow::is_nested(node.type->id());
    if (nested ? values->type_id() != node.type->id() : !values->type()->Equals(*node.type)) {
      return Fail(ErrorKind::kFailed, "an expression over {} was given {}", node.type->ToString(),
                  values->type()->ToString());
    }
    return Datum(values);
  }

  Result<Datum> Apply(const Node& node) const {
    Datums args;
    for (const NodePtr& arg : node.args) {
      ARROW_ASSIGN_OR_RAISE(args.emplace_back(), Evaluate(*arg));
    }
    return ApplyKernel(node, std::move(args));
  }

  Result<Datum> Junction(const Node& node) const {
    const bool decisive = node.op == Op::kOr;
    ARROW_ASSIGN_OR_RAISE(Datum result, Evaluate(*node.args.front()));
    for (size_t i = 1; i < node.args.size(); ++i) {
      Datum open = Everywhere(true);
      if (node.args[i]->may_fail) {
        ARROW_ASSIGN_OR_RAISE(const Datum decided, Where(result, decisive));
        ARROW_ASSIGN_OR_RAISE(open, Compute("invert", {decided}));
      }
      ARROW_ASSIGN_OR_RAISE(const Datum next, EvaluateWhere(*node.args[i], open));
      ARROW_ASSIGN_OR_RAISE(result, Compute(decisive ? "or_kleene" : "and_kleene", {result, next}));
    }
    return result;
  }

  /// `result`, with the values of `node` in the rows of `mask`.
  Result<Datum> Fill(const Datum& result, const Node& node, const Datum& mask) const {
    const int64_t reached = Count(mask);
    if (reached == 0) return result;
    ARROW_ASSIGN_OR_RAISE(Datum values, EvaluateWhere(node, mask));
    if (reached == rows_) return values;
    return Compute("if_else", {mask, values, result});
  }

  Result<Datum> Case(const Node& node) const {
    Datum result(arrow::MakeNullScalar(node.type));
    Datum open = Everywhere(true);
    for (size_t i = 0; i + 1 < node.args.size(); i += 2) {
      ARROW_ASSIGN_OR_RAISE(const Datum condition, EvaluateWhere(*node.args[i], open));
      ARROW_ASSIGN_OR_RAISE(Datum taken, Where(condition, true));
      ARROW_ASSIGN_OR_RAISE(taken, Compute("and", {open, taken}));
      ARROW_ASSIGN_OR_RAISE(result, Fill(result, *node.args[i + 1], taken));
      ARROW_ASSIGN_OR_RAISE(open, Compute("and_not", {open, taken}));
    }
    return Fill(result, *node.args.back(), open);
  }

  Result<Datum> Coalesce(const Node& node) const {
    ARROW_ASSIGN_OR_RAISE(Datum result, Evaluate(*node.args.front()));
    for (size_t i = 1; i < node.args.size() && result.null_count() > 0; ++i) {
      ARROW_ASSIGN_OR_RAISE(const Datum missing, Compute("is_null", {result}));
      ARROW_ASSIGN_OR_RAISE(result, Fill(result, *node.args[i], missing));
    }
    return result;
  }

  const arrow::ArrayVector& columns_;
  int64_t rows_;
};

}  // namespace

Result<Datum> EvaluateNode(const Node& node, const arrow::ArrayVector& columns, int64_t rows) {
  return Evaluator(columns, rows).Evaluate(node);
}

Result<Datum> ApplyKernel(const Node& node, Datums args) {
  if (std::ranges::any_of(args, &Datum::is_array)) return node.kernel(args);
  ARROW_ASSIGN_OR_RAISE(args.front(), ToArray(args.front(), 1));
  ARROW_ASSIGN_OR_RAISE(const Datum result, node.kernel(args));
  if (result.is_scalar()) return result;
  return result.make_array()->GetScalar(0);
}

}  // namespace lakefeed::expr
