#include "lakefeed/expr/nested.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "lakefeed/expr/arithmetic.h"
#include "lakefeed/expr/cast.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/expr/names.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

Result<Datum> CountElements(const Datums& args) {
  const ArrayPtr values = args[0].make_array();
  const auto& lists = As<arrow::ListArray>(*values);
  arrow::Int32Builder sizes;
  for (int64_t row = 0; row < lists.length(); ++row) {
    ARROW_RETURN_NOT_OK(lists.IsNull(row) ? sizes.AppendNull()
                                          : sizes.Append(lists.value_length(row)));
  }
  return sizes.Finish();
}

Result<arrow::ArrayVector> ToArrays(const Datums& args) {
  const int64_t rows = std::ranges::find_if(args, &Datum::is_array)->length();
  arrow::ArrayVector arrays;
  for (const Datum& arg : args) {
    ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), ToArray(arg, rows));
  }
  return arrays;
}

Result<Datum> TakeElements(const Datums& args) {
  ARROW_ASSIGN_OR_RAISE(const auto arrays, ToArrays(args));
  const auto& lists = As<arrow::ListArray>(*arrays[0]);
  const auto& indexes = As<arrow::Int32Array>(*arrays[1]);
  arrow::Int32Builder positions;
  for (int64_t row = 0; row < lists.length(); ++row) {
    const int32_t index = indexes.Value(row);
    if (lists.IsNull(row) || indexes.IsNull(row)) {
      ARROW_RETURN_NOT_OK(positions.AppendNull());
    } else if (index >= 0 && index < lists.value_length(row)) {
      ARROW_RETURN_NOT_OK(positions.Append(lists.value_offset(row) + index));
    } else {
      return Fail(ErrorKind::kData, "the index {} is outside an array of {}; test its size first",
                  index, Counted(lists.value_length(row), "element"));
    }
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr chosen, positions.Finish());
  return Compute("take", {lists.values(), chosen});
}

Result<Datum> LookUp(const Datums& args) {
  ARROW_ASSIGN_OR_RAISE(const auto arrays, ToArrays(args));
  const auto& maps = As<arrow::MapArray>(*arrays[0]);
  const auto equality = arrow::EqualOptions().nans_equal(true);
  arrow::Int32Builder positions;
  for (int64_t row = 0; row < maps.length(); ++row) {
    const int32_t end = maps.value_offset(row + 1);
    int32_t at = maps.IsNull(row) ? end : maps.value_offset(row);
    while (at < end && !maps.keys()->RangeEquals(at, at + 1, row, *arrays[1], equality)) ++at;
    ARROW_RETURN_NOT_OK(at < end ? positions.Append(at) : positions.AppendNull());
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr chosen, positions.Finish());
  return Compute("take", {maps.items(), chosen});
}

Result<NodePtr> MapValue(const NodePtr& map, const NodePtr& key) {
  const auto& type = As<arrow::MapType>(*map->type);
  const TypePtr common = CommonType(type.key_type(), key->type);
  if (!common) {
    return Fail(ErrorKind::kUsage, "the map's keys are {}, not {}", SqlName(*type.key_type()),
                SqlName(*key->type));
  }
  ARROW_ASSIGN_OR_RAISE(const NodePtr wanted, Cast(key, common));
  NodePtr entries = map;
  if (!common->Equals(type.key_type())) {
    ARROW_ASSIGN_OR_RAISE(entries, Cast(map, arrow::map(common, type.item_field())));
  }
  return Call(type.item_type(), {entries, wanted}, LookUp, kInfallible);
}

std::optional<std::string> NameIn(const Node& node) {
  if (!IsLiteral(node) || node.type->id() != Type::STRING) return std::nullopt;
  return std::string(BytesOf(*node.value));
}

}  // namespace

Result<NodePtr> Size(const Nodes& args) {
  const arrow::DataType& type = *args[0]->type;
  if (type.id() != Type::LIST && type.id() != Type::MAP) {
    return Fail(ErrorKind::kUsage, "size needs an array or a map, not {}", SqlName(type));
  }
  return Call(arrow::int32(), args, CountElements, kInfallible);
}

Result<NodePtr> Subscript(const NodePtr& value, const NodePtr& key) {
  const arrow::DataType& type = *value->type;
  if (type.id() == Type::MAP) return MapValue(value, key);
  if (type.id() == Type::LIST) {
    ARROW_ASSIGN_OR_RAISE(const NodePtr index, AsInt(key, "an array's subscript"));
    return Call(type.field(0)->type(), {value, index}, TakeElements);
  }
  if (const auto name = NameIn(*key)) return Field(value, *name);
  return Fail(ErrorKind::kUsage, "a subscript needs an array or a map, not {}", SqlName(type));
}

// A column's field stays a column, since files have statistics for it.
NodePtr FieldAt(const NodePtr& parent, int index) {
  const TypePtr& type = parent->type->field(index)->type();
  if (parent->op == Op::kColumn) {
    std::vector<int> path = parent->path;
    path.push_back(index);
    return Column(std::move(path), type);
  }
  const auto take = [index](const Datums& args) -> Result<Datum> {
    return arrow::StructArray(args[0].array()).GetFlattenedField(index);
  };
  return Call(type, {parent}, take, kInfallible);
}

NodePtr MakeStruct(const TypePtr& type, Nodes fields) {
  const auto make = [type](const Datums& args) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(const auto arrays, ToArrays(args));
    return Datum(std::make_shared<arrow::StructArray>(type, arrays[0]->length(), arrays));
  };
  return Call(type, std::move(fields), make, {.may_fail = false, .strict = false});
}

Result<NodePtr> NamedStruct(const Nodes& args) {
  arrow::FieldVector fields;
  Nodes values;
  for (size_t i = 0; i < args.size(); i += 2) {
    const auto name = NameIn(*args[i]);
    if (!name || i + 1 == args.size()) {
      return Fail(ErrorKind::kUsage, "named_struct takes pairs of a name in quotes and a value");
    }
    if (std::ranges::any_of(fields, [&](const auto& field) {
          return FoldCase(field->name()) == FoldCase(*name);
        })) {
      return Fail(ErrorKind::kUsage, "named_struct has the name '{}' twice", *name);
    }
    values.push_back(args[i + 1]);
    fields.push_back(arrow::field(*name, values.back()->type));
  }
  return MakeStruct(arrow::struct_(fields), std::move(values));
}

}  // namespace lakefeed::expr
