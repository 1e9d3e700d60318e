#include "lakefeed/expr/from_arrow.h"

#include <map>

#include <arrow/compute/api_scalar.h>
#include <arrow/compute/cast.h>
#include <arrow/compute/expression.h>

#include "lakefeed/core/plain_type.h"
#include "lakefeed/expr/compare.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/expr/logic.h"
#include "lakefeed/expr/names.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

namespace compute = arrow::compute;
using ArrowCall = compute::Expression::Call;

/// The type of Delta's that holds the same values.
Result<TypePtr> DeltaTypeFor(const TypePtr& given) {
  const TypePtr type = PlainType(given);
  if (arrow::is_decimal(type->id())) {
    const auto& decimal = As<arrow::DecimalType>(*type);
    const int scale = std::max(decimal.scale(), 0);
    return BoundedDecimal(std::max(decimal.precision() - decimal.scale(), 0), scale, 0);
  }
  if (TypeNamed(SqlName(*type)) || type->id() == Type::NA) return type;
  return Fail(ErrorKind::kUsage, "the type {} is not supported in a filter", type->ToString());
}

NodePtr ArrowCast(const NodePtr& value, const compute::CastOptions& options) {
  const TypePtr to = options.to_type.GetSharedPtr();
  const arrow::DataType& from = *value->type;
  if (from.Equals(*to)) return value;
  const bool checked = !options.allow_int_overflow && !options.allow_time_overflow &&
                       !options.allow_decimal_truncate && !options.allow_float_truncate;
  const bool keeps_order = (IsExact(from) && IsExact(*to)) || (IsTime(from) && IsTime(*to)) ||
                           ((IsInteger(from) || IsFloat(from)) && IsFloat(*to));
  return Call(to, {value}, ArrowKernel("cast", std::make_shared<compute::CastOptions>(options)),
              {.monotone = checked && keeps_order, .sees_sign_of_zero = true});
}

Result<NodePtr> InDeltaType(const NodePtr& value) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, DeltaTypeFor(value->type));
  return ArrowCast(value, compute::CastOptions::Safe(type));
}

Result<NodePtr> IsIn(const NodePtr& value, const compute::SetLookupOptions& options) {
  using Options = compute::SetLookupOptions;
  if (!options.value_set.is_array()) return Fail(ErrorKind::kUsage, "is_in needs an array");
  const ArrayPtr set = options.value_set.make_array();
  const auto nulls = options.GetNullMatchingBehavior();
  Nodes members;
  for (int64_t i = 0; i < set->length(); ++i) {
    if (set->IsNull(i) && nulls != Options::INCONCLUSIVE) continue;
    ARROW_ASSIGN_OR_RAISE(ScalarPtr member, set->GetScalar(i));
    ARROW_ASSIGN_OR_RAISE(members.emplace_back(), InDeltaType(Constant(std::move(member))));
  }
  ARROW_ASSIGN_OR_RAISE(const NodePtr found, In(value, members));
  const bool keeps_null = nulls == Options::EMIT_NULL || nulls == Options::INCONCLUSIVE;
  const bool matches_null = nulls == Options::MATCH && set->null_count() > 0;
  return Case({IsNull(value), keeps_null ? Null(arrow::boolean()) : Boolean(matches_null), found});
}

template <typename Options>
const Options* OptionsOf(const ArrowCall& call) {
  if (!call.options || std::string_view(call.options->type_name()) != Options::kTypeName) {
    return nullptr;
  }
  return &As<Options>(*call.options);
}

Status Unsupported(const ArrowCall& call) {
  return Fail(ErrorKind::kUsage, "the Arrow function {} is not supported in a filter",
              Excerpt(call.function_name));
}

Result<NodePtr> UnaryCall(const ArrowCall& call, const NodePtr& value) {
  const std::string& name = call.function_name;
  if (name == "is_valid") return Not(IsNull(value));
  if (name == "is_nan") return EqualsNan(value);
  if (name == "invert") {
    ARROW_ASSIGN_OR_RAISE(const NodePtr condition, Condition(value, name));
    return Not(condition);
  }
  if (name == "is_null") {
    const auto* options = OptionsOf<compute::NullOptions>(call);
    if (options == nullptr || !options->nan_is_null || !IsFloat(*value->type)) return IsNull(value);
    ARROW_ASSIGN_OR_RAISE(const NodePtr nan, EqualsNan(value));
    return Junction(Op::kOr, {IsNull(value), nan});
  }
  const auto* lookup = OptionsOf<compute::SetLookupOptions>(call);
  if (name == "is_in" && lookup != nullptr) return IsIn(value, *lookup);
  const auto* cast = OptionsOf<compute::CastOptions>(call);
  if (name != "cast" || cast == nullptr || !cast->to_type) return Unsupported(call);
  // Ranges are kept only for Delta's types, so any other must not outlive one call.
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, DeltaTypeFor(cast->to_type.GetSharedPtr()));
  NodePtr converted = ArrowCast(value, *cast);
  if (converted->type->Equals(*type) || converted->op != Op::kCall) return InDeltaType(converted);
  const auto both = [first = converted->kernel, type](const Datums& args) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(const Datum foreign, first(args));
    const auto options = compute::CastOptions::Safe(type);
    return Compute("cast", {foreign}, &options);
  };
  return Call(type, {value}, both, converted->traits);
}

Result<NodePtr> BinaryCall(const ArrowCall& call, Nodes args) {
  static const std::map<std::string, Comparison> kComparisons = {
      {"equal", Comparison::kEqual},     {"not_equal", Comparison::kNotEqual},
      {"less", Comparison::kLess},       {"less_equal", Comparison::kLessOrEqual},
      {"greater", Comparison::kGreater}, {"greater_equal", Comparison::kGreaterOrEqual}};
  const std::string& name = call.function_name;
  if (const auto found = kComparisons.find(name); found != kComparisons.end()) {
    return Compare(found->second, args[0], args[1], NanOrder::kUnordered);
  }
  if (name != "and" && name != "or") return Unsupported(call);
  for (NodePtr& arg : args) {
    ARROW_ASSIGN_OR_RAISE(arg, Condition(arg, name));
  }
  // Unlike their Kleene forms, these are NULL if either side is.
  return Case({Junction(Op::kOr, {IsNull(args[0]), IsNull(args[1])}), Null(arrow::boolean()),
               Junction(name == "and" ? Op::kAnd : Op::kOr, args)});
}

// Unlike CASE, it is NULL where its condition is.
Result<NodePtr> IfElse(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(const NodePtr condition, Condition(args[0], "if_else"));
  return Case({condition, args[1], Not(condition), args[2], Null(args[1]->type)});
}

Result<NodePtr> Reference(const arrow::FieldRef& field, const Scope& scope) {
  Names parts;
  for (const auto& part : field.IsNested() ? *field.nested_refs() : std::vector{field}) {
    if (!part.IsName()) return Fail(ErrorKind::kUsage, "a filter must refer to columns by name");
    parts.push_back(*part.name());
  }
  if (parts.empty()) return Fail(ErrorKind::kUsage, "a filter has an empty reference");
  Scope unaliased = scope;
  for (Relation& relation : unaliased) relation.aliases.clear();
  return Resolve(unaliased, parts);
}

Result<NodePtr> Import(const compute::Expression& expression, const Scope& scope, int depth);

// A long chain arrives as a deep tree of pairs, which is walked without recursion.
Result<NodePtr> ImportChain(const compute::Expression& root, const Scope& scope, int depth) {
  const std::string& name = root.call()->function_name;
  Nodes conditions;
  std::vector<const compute::Expression*> pending = {&root};
  while (!pending.empty()) {
    const compute::Expression& next = *pending.back();
    pending.pop_back();
    const ArrowCall* call = next.call();
    if (call != nullptr && call->function_name == name && call->arguments.size() == 2) {
      pending.insert(pending.end(), {&call->arguments.back(), &call->arguments.front()});
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const NodePtr operand, Import(next, scope, depth + 1));
    ARROW_ASSIGN_OR_RAISE(conditions.emplace_back(), Condition(operand, name));
  }
  return Junction(name == "and_kleene" ? Op::kAnd : Op::kOr, conditions);
}

Result<NodePtr> Import(const compute::Expression& expression, const Scope& scope, int depth) {
  if (depth > kMaxNesting) return TooDeep();
  if (const Datum* literal = expression.literal()) return InDeltaType(Constant(literal->scalar()));
  if (const auto* field = expression.field_ref()) return Reference(*field, scope);
  const ArrowCall& call = *expression.call();
  const size_t count = call.arguments.size();
  if (count == 2 && (call.function_name == "and_kleene" || call.function_name == "or_kleene")) {
    return ImportChain(expression, scope, depth);
  }
  const bool chooses = count == 3 && call.function_name == "if_else";
  if (count != 1 && count != 2 && !chooses) return Unsupported(call);
  Nodes args;
  for (const compute::Expression& arg : call.arguments) {
    ARROW_ASSIGN_OR_RAISE(args.emplace_back(), Import(arg, scope, depth + 1));
    ARROW_RETURN_NOT_OK(CheckSize(*args.back()));
  }
  if (chooses) return IfElse(args);
  return count == 1 ? UnaryCall(call, args[0]) : BinaryCall(call, std::move(args));
}

}  // namespace

Result<NodePtr> ImportArrowExpression(std::string_view serialized, const Scope& scope) {
  const auto expression = compute::Deserialize(arrow::Buffer::FromString(std::string(serialized)));
  if (!expression.ok()) {
    return Fail(ErrorKind::kUsage, "cannot read the Arrow filter: {}",
                expression.status().message());
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr node, Import(*expression, scope, 0));
  ARROW_RETURN_NOT_OK(CheckSize(*node));
  return node;
}

}  // namespace lakefeed::expr
