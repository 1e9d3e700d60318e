#include "lakefeed/expr/cast.h"

#include <arrow/array/concatenate.h>
#include <arrow/compute/cast.h>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/text.h"
#include "lakefeed/expr/cast_value.h"
#include "lakefeed/expr/evaluate.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

Status CannotCast(const arrow::DataType& from, const arrow::DataType& to) {
  return Fail(ErrorKind::kUsage, "cannot convert {} to {}", SqlName(from), SqlName(to));
}

/// Whether Arrow's cast does what Spark's does, and cannot fail.
bool IsWidening(const arrow::DataType& from, const arrow::DataType& to) {
  return HoldsEveryValue(to, from) || to.id() == Type::DECIMAL256 ||
         (IsInteger(from) && IsFloat(to)) || (IsTime(from) && to.id() == Type::TIMESTAMP) ||
         (from.id() == Type::STRING && to.id() == Type::BINARY);
}

bool IsCastable(const arrow::DataType& from, const arrow::DataType& to, CastMode mode) {
  if (from.id() == Type::STRING || to.id() == Type::STRING) return to.id() != Type::NA;
  const auto counts = [](const arrow::DataType& type) {
    return IsNumber(type) || type.id() == Type::BOOL;
  };
  if ((counts(from) && counts(to)) || (IsTime(from) && IsTime(to))) return true;
  const auto in_seconds = [](const arrow::DataType& time, const arrow::DataType& number) {
    return time.Equals(*InstantType()) && IsInteger(number);
  };
  return mode != CastMode::kExact && (in_seconds(from, to) || in_seconds(to, from));
}

/// For each field of `to`, its value as an expression over the fields of `from`.
Result<Nodes> CastFields(const arrow::DataType& from, const arrow::DataType& to, CastMode mode) {
  Names names;
  for (const auto& field : from.fields()) names.push_back(field->name());
  if (from.num_fields() != to.num_fields()) return CannotCast(from, to);
  Nodes fields;
  for (const auto& field : to.fields()) {
    const auto index = to.id() == Type::STRUCT ? FindName(names, field->name()) : 0;
    if (!index) return CannotCast(from, to);
    ARROW_ASSIGN_OR_RAISE(fields.emplace_back(),
                          Cast(Column({*index}, from.field(*index)->type()), field->type(), mode));
  }
  return fields;
}

Result<Datum> CastChildren(const Datum& values, const TypePtr& to, const Nodes& fields) {
  // A copy starts at offset zero, and leaves out the elements that a slice only hides.
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr whole, arrow::Concatenate({values.make_array()}));
  const auto data = whole->data()->Copy();
  arrow::ArrayVector children = {arrow::MakeArray(data->child_data.front())};
  if (to->id() == Type::STRUCT) {
    ARROW_ASSIGN_OR_RAISE(children, As<arrow::StructArray>(*whole).Flatten());
  }
  data->type = to;
  for (size_t i = 0; i < fields.size(); ++i) {
    const int64_t rows = children.front()->length();
    ARROW_ASSIGN_OR_RAISE(ArrayPtr child, arrow::MakeEmptyArray(fields[i]->type));
    if (rows > 0) {
      ARROW_ASSIGN_OR_RAISE(const Datum cast, EvaluateNode(*fields[i], children, rows));
      ARROW_ASSIGN_OR_RAISE(child, ToArray(cast, rows));
    }
    data->child_data[i] = child->data();
  }
  return Datum(data);
}

Result<NodePtr> CastNested(const NodePtr& value, const TypePtr& to, CastMode mode) {
  if (value->type->id() != to->id() || to->num_fields() == 0) return CannotCast(*value->type, *to);
  ARROW_ASSIGN_OR_RAISE(Nodes fields, CastFields(*value->type, *to, mode));
  return Call(to, {value}, [to, fields = std::move(fields)](const Datums& args) {
    return CastChildren(args[0], to, fields);
  });
}

}  // namespace

Result<NodePtr> Cast(const NodePtr& value, const TypePtr& to, CastMode mode) {
  const arrow::DataType& from = *value->type;
  const bool nested = arrow::is_nested(from.id()) || arrow::is_nested(to->id());
  if (from.Equals(*to, /*check_metadata=*/nested)) return value;
  if (from.id() == Type::NA) return Null(to);
  if (nested) return CastNested(value, to, mode);
  if (from.id() == Type::DURATION && to->Equals(DayTimeType())) {
    const auto options = std::make_shared<arrow::compute::CastOptions>();
    options->to_type = to;
    return Call(to, {value}, ArrowKernel("cast", options), kMonotone);
  }
  if (IsInterval(from) || IsInterval(*to)) return CannotCast(from, *to);
  if (IsWidening(from, *to)) {
    auto options = arrow::compute::CastOptions::Safe(to);
    options.allow_float_truncate = true;
    return Call(to, {value},
                ArrowKernel("cast", std::make_shared<arrow::compute::CastOptions>(options)),
                kInfallibleMonotone);
  }
  if (!IsCastable(from, *to, mode)) return CannotCast(from, *to);
  const bool keeps_order = (IsNumber(from) && IsNumber(*to)) || (IsTime(from) && IsTime(*to));
  const bool lenient = mode == CastMode::kTry;
  const auto cast = [to, exact = mode == CastMode::kExact](const Row& row) {
    return CastValue(row, *to, exact);
  };
  return Call(to, {value}, RowKernel(to, cast, lenient ? OnError::kNull : OnError::kFail),
              {.may_fail = !lenient,
               .monotone = keeps_order && !lenient,
               .sees_sign_of_zero = to->id() == Type::STRING});
}

Result<Nodes> ToCommonType(Nodes values, std::string_view subject) {
  TypePtr type = arrow::null();
  for (const NodePtr& value : values) {
    TypePtr common = CommonType(type, value->type);
    if (!common) {
      return Fail(ErrorKind::kUsage, "{} cannot combine {} with {}", subject, SqlName(*type),
                  SqlName(*value->type));
    }
    type = std::move(common);
  }
  // These common types may be narrower than an operand.
  const bool exact = type->id() == Type::DECIMAL128 || arrow::is_nested(type->id());
  const CastMode mode = exact ? CastMode::kExact : CastMode::kCast;
  for (NodePtr& value : values) {
    ARROW_ASSIGN_OR_RAISE(value, Cast(value, type, mode));
  }
  return values;
}

}  // namespace lakefeed::expr
