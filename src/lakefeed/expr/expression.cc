#include "lakefeed/expr/expression.h"

#include "lakefeed/expr/cast.h"
#include "lakefeed/expr/evaluate.h"
#include "lakefeed/expr/from_arrow.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/expr/logic.h"
#include "lakefeed/expr/nested.h"
#include "lakefeed/expr/parser.h"
#include "lakefeed/expr/ranges.h"

namespace lakefeed::expr {

Result<Expression> Expression::Predicate(std::string_view sql, const Scope& scope) {
  ARROW_ASSIGN_OR_RAISE(NodePtr root, Parse(sql, scope));
  ARROW_ASSIGN_OR_RAISE(root, Condition(root, "a condition"));
  return Expression(std::move(root));
}

Result<Expression> Expression::Value(std::string_view sql, const Scope& scope,
                                     const TypePtr& type) {
  ARROW_ASSIGN_OR_RAISE(NodePtr root, Parse(sql, scope));
  ARROW_ASSIGN_OR_RAISE(root, Cast(root, type, CastMode::kExact));
  return Expression(std::move(root));
}

Result<Expression> Expression::FromArrow(std::string_view serialized, const Scope& scope) {
  ARROW_ASSIGN_OR_RAISE(NodePtr root, ImportArrowExpression(serialized, scope));
  ARROW_ASSIGN_OR_RAISE(root, Condition(root, "a filter"));
  return Expression(std::move(root));
}

Expression Expression::Field(std::vector<int> path, const TypePtr& type) {
  return Expression(Column(std::move(path), type));
}

Expression Expression::Struct(const TypePtr& type, const std::vector<Expression>& fields) {
  Nodes values;
  for (const Expression& field : fields) values.push_back(field.root_);
  return Expression(MakeStruct(type, std::move(values)));
}

Expression Expression::And(const Expression& left, const Expression& right) {
  return Expression(Junction(Op::kAnd, {left.root_, right.root_}));
}

const std::vector<int>& Expression::inputs() const { return root_->inputs; }

Result<ArrayPtr> Expression::Evaluate(const arrow::ArrayVector& columns, int64_t rows) const {
  if (rows == 0) return arrow::MakeEmptyArray(root_->type);
  for (const int input : inputs()) {
    if (input >= std::ssize(columns) || !columns[input] || columns[input]->length() != rows) {
      return Fail(ErrorKind::kFailed, "an expression was not given {} of column {}",
                  Counted(rows, "row"), input);
    }
  }
  ARROW_ASSIGN_OR_RAISE(const Datum values, EvaluateNode(*root_, columns, rows));
  return ToArray(values, rows);
}

bool Expression::MayBeTrue(const RangeLookup& ranges) const {
  return root_->type->id() != Type::BOOL || RangeHasTrue(*root_, ranges);
}

}  // namespace lakefeed::expr
