#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/text.h"

namespace lakefeed::expr {

/// A table whose columns an expression may name, bare or after one of the aliases.
struct Relation {
  Names aliases;
  SchemaPtr schema;
};

/// Columns are numbered across the relations in order. A bare name that two relations have is
/// refused as ambiguous.
using Scope = std::vector<Relation>;

/// What is known about a column's values in one file.
struct ColumnRange {
  /// Of the column's type, or a null pointer if unknown. Bounds are inclusive, and may be wider
  /// than the data.
  std::shared_ptr<arrow::Scalar> min;
  std::shared_ptr<arrow::Scalar> max;
  bool may_have_nulls = true;
  bool may_have_values = true;
  bool may_have_nan = true;  ///< Floats only: NaN may be present beyond `max`.
};

/// `path` is the column's number, then struct field indexes.
using RangeLookup = std::function<ColumnRange(const std::vector<int>& path)>;

struct Node;

/// An expression in Spark SQL's ANSI dialect, bound to columns; see docs/expressions.md.
/// Immutable, cheap to copy and thread-safe.
class Expression {
 public:
  /// `sql` must be boolean.
  static Result<Expression> Predicate(std::string_view sql, const Scope& scope);

  /// A value for a column of `type`. One that does not fit exactly is a kData error at evaluation;
  /// only float and double columns round.
  static Result<Expression> Value(std::string_view sql, const Scope& scope, const TypePtr& type);

  /// A predicate from arrow::compute::Serialize, which is how pyarrow pickles its expressions.
  /// It keeps Arrow's semantics: a comparison with NaN is false, and `is_in` is never NULL.
  static Result<Expression> FromArrow(std::string_view serialized, const Scope& scope);

  /// The column or struct field at `path`, as RangeLookup spells it.
  static Expression Field(std::vector<int> path, const TypePtr& type);

  /// A struct of `type` with a value for each of its fields.
  static Expression Struct(const TypePtr& type, const std::vector<Expression>& fields);

  static Expression And(const Expression& left, const Expression& right);

  /// The numbers of the columns that it reads, ascending.
  const std::vector<int>& inputs() const;

  /// `columns` is indexed by column number; those not in inputs() may be null pointers.
  Result<ArrayPtr> Evaluate(const arrow::ArrayVector& columns, int64_t rows) const;

  /// False only if no row within the ranges can make the predicate TRUE.
  bool MayBeTrue(const RangeLookup& ranges) const;

 private:
  explicit Expression(std::shared_ptr<const Node> root) : root_(std::move(root)) {}

  std::shared_ptr<const Node> root_;
};

}  // namespace lakefeed::expr
