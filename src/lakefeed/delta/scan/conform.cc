#include "lakefeed/delta/scan/conform.h"

#include <algorithm>
#include <utility>

#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/util/bitmap_ops.h>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/plain_type.h"
#include "lakefeed/core/uuid_column.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/delta/scan/unshred.h"

namespace lakefeed::delta {
namespace {

using arrow::Type;

bool IsAnyList(Type::type id) {
  return id != Type::MAP && (arrow::is_list_like(id) || arrow::is_list_view(id));
}

Result<TypePtr> PrimitiveFor(const TypePtr& given) {
  const TypePtr type = PlainType(given);
  if (arrow::is_decimal(type->id())) {
    const auto& decimal = As<arrow::DecimalType>(*type);
    const int digits =
        std::max(decimal.precision() - std::min(decimal.scale(), 0), decimal.scale());
    if (digits <= kMaxDecimalDigits) return arrow::decimal128(digits, std::max(decimal.scale(), 0));
  } else if (ParseTypeName(TypeName(*type)).ok()) {
    return type;
  }
  return Fail(ErrorKind::kUsage, "Delta has no type for {}; cast it first, for example to text",
              type->ToString());
}

Result<ArrayPtr> Decode(const arrow::DictionaryArray& values) {
  ArrayPtr entries = values.dictionary();
  // Polars gives views, which Arrow cannot take from.
  if (arrow::is_binary_view_like(entries->type_id())) {
    ARROW_ASSIGN_OR_RAISE(entries, arrow::compute::Cast(*entries, PlainType(entries->type())));
  }
  return arrow::compute::Take(*entries, *values.indices());
}

class Conformer {
 public:
  Conformer(Mapping mapping, bool from_user) : mapping_(mapping), from_user_(from_user) {}

  Result<ArrayPtr> Conform(const ArrayPtr& values, const TypePtr& type) const {
    const Type::type id = values->type_id();
    if (!arrow::is_nested(id) && values->type()->Equals(type)) return values;
    if (id == Type::EXTENSION) {
      const ArrayPtr& storage = As<arrow::ExtensionArray>(*values).storage();
      if (!IsUuid(*values->type()) || type->id() == Type::BINARY) return Conform(storage, type);
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr text, UuidsAsText(*values));
      return Conform(text, type);
    }
    if (id == Type::DICTIONARY) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr decoded, Decode(As<arrow::DictionaryArray>(*values)));
      return Conform(decoded, type);
    }
    if (values->null_count() == values->length())
      return arrow::MakeArrayOfNull(type, values->length());
    if (id == Type::STRUCT && type->id() == Type::STRUCT)
      return Struct(As<arrow::StructArray>(*values), type);
    if (id == Type::MAP && type->id() == Type::MAP) return Map(As<arrow::MapArray>(*values), type);
    if (IsAnyList(id) && type->id() == Type::LIST) return List(values, type);
    if (arrow::is_nested(id) || arrow::is_nested(type->id())) return Mismatch(*values, *type);
    return Primitive(values, type);
  }

 private:
  static Status Mismatch(const arrow::Array& values, const arrow::DataType& type) {
    return Fail(ErrorKind::kData, "it is {}, and the table has {}", TypeName(*values.type()),
                TypeName(type));
  }

  Result<ArrayPtr> ConformAfterCast(const arrow::Array& values, const TypePtr& via,
                                    const TypePtr& type) const {
    auto options = arrow::compute::CastOptions::Safe();
    options.allow_time_truncate = !from_user_;
    const auto cast = arrow::compute::Cast(values, via, options);
    if (!cast.ok()) return MakeError(ErrorKind::kData, cast.status().message());
    return Conform(*cast, type);
  }

  Result<ArrayPtr> Primitive(const ArrayPtr& values, const TypePtr& type) const {
    ARROW_ASSIGN_OR_RAISE(TypePtr canonical, PrimitiveFor(values->type()));
    // Old writers leave text unmarked in Parquet.
    if (canonical->id() == Type::BINARY && type->id() == Type::STRING) canonical = type;
    if (!canonical->Equals(values->type())) return ConformAfterCast(*values, canonical, type);
    if (!CanConvert(*canonical, *type)) return Mismatch(*values, *type);
    ARROW_ASSIGN_OR_RAISE(const Converted converted, Convert(values, type));
    if (!converted.misfit_rows.empty()) {
      return Fail(ErrorKind::kData, "the value {} does not fit the type {}",
                  ValueExcerpt(*values, converted.misfit_rows[0]), TypeName(*type));
    }
    if (converted.rounded == 0) return converted.values;
    return Fail(ErrorKind::kData, "the type {} would round {}; cast the column first",
                TypeName(*type), Counted(converted.rounded, "value"));
  }

  Result<ArrayPtr> Struct(const arrow::StructArray& values, const TypePtr& type) const {
    const arrow::FieldVector& given = values.type()->fields();
    if (IsVariant(*type) && values.GetFieldByName("typed_value")) return Unshred(values);
    const std::shared_ptr<arrow::ArrayData> data = values.data()->Copy();
    data->type = type;
    data->child_data.clear();
    std::vector<bool> used(given.size());
    for (const FieldPtr& field : type->fields()) {
      const auto index = FindStored(given, *field, mapping_);
      ArrayPtr child = std::make_shared<arrow::NullArray>(values.length());
      if (index) {
        used[*index] = true;
        ARROW_ASSIGN_OR_RAISE(child,
                              from_user_ ? values.GetFlattenedField(*index) : values.field(*index));
      }
      const auto conformed = Conform(child, field->type());
      ARROW_RETURN_NOT_OK(About(fmt::format("field '{}'", field->name()), conformed.status()));
      data->child_data.push_back((*conformed)->data());
    }
    if (const auto unused = std::ranges::find(used, false); from_user_ && unused != used.end()) {
      return Fail(ErrorKind::kData,
                  "the table has no field '{}' in it; use the schema mode 'merge'",
                  given[unused - used.begin()]->name());
    }
    ARROW_RETURN_NOT_OK(DropOffset(*data));
    return arrow::MakeArray(data);
  }

  /// Makes the validity bitmap start at the first row, as the new children do.
  static Status DropOffset(arrow::ArrayData& data) {
    if (data.offset != 0 && data.buffers[0]) {
      ARROW_ASSIGN_OR_RAISE(
          data.buffers[0],
          arrow::internal::CopyBitmap(arrow::default_memory_pool(), data.buffers[0]->data(),
                                      data.offset, data.length));
    }
    data.offset = 0;
    return Status::OK();
  }

  /// A slice of a list still holds all elements of the whole, so they are cut to its own first.
  static Result<std::shared_ptr<arrow::ArrayData>> OwnElements(const arrow::ListArray& lists) {
    const bool whole = lists.value_offset(0) == 0 &&
                       lists.value_offset(lists.length()) == lists.values()->length();
    if (whole) return lists.data()->Copy();
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr compact,
                          arrow::Concatenate({arrow::MakeArray(lists.data())}));
    return compact->data()->Copy();
  }

  Result<ArrayPtr> List(const ArrayPtr& values, const TypePtr& type) const {
    if (values->type_id() != Type::LIST)
      return ConformAfterCast(*values, arrow::list(values->type()->field(0)), type);
    ARROW_ASSIGN_OR_RAISE(const auto data, OwnElements(As<arrow::ListArray>(*values)));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr elements,
                          Conform(arrow::MakeArray(data->child_data[0]), type->field(0)->type()));
    data->type = type;
    data->child_data = {elements->data()};
    return arrow::MakeArray(data);
  }

  Result<ArrayPtr> Map(const arrow::MapArray& values, const TypePtr& type) const {
    const auto& map = As<arrow::MapType>(*type);
    ARROW_ASSIGN_OR_RAISE(const auto data, OwnElements(values));
    const arrow::StructArray entries(data->child_data[0]);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr keys, Conform(entries.field(0), map.key_type()));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr items, Conform(entries.field(1), map.item_type()));
    data->type = type;
    data->child_data = {arrow::ArrayData::Make(map.value_type(), entries.length(), {nullptr},
                                               {keys->data(), items->data()}, 0)};
    return arrow::MakeArray(data);
  }

  Mapping mapping_;
  bool from_user_;
};

std::shared_ptr<arrow::ArrayData> RelabelData(const arrow::ArrayData& values, const TypePtr& type) {
  std::shared_ptr<arrow::ArrayData> data = values.Copy();
  data->type = type;
  for (int i = 0; i < type->num_fields(); ++i) {
    data->child_data[i] = RelabelData(*data->child_data[i], type->field(i)->type());
  }
  return data;
}

}  // namespace

Result<TypePtr> DeltaTypeFor(const TypePtr& type) {
  const Type::type id = type->id();
  if (IsVariant(*type)) return VariantType();
  if (IsUuid(*type)) return arrow::utf8();
  if (id == Type::EXTENSION) return DeltaTypeFor(As<arrow::ExtensionType>(*type).storage_type());
  if (id == Type::DICTIONARY) return DeltaTypeFor(As<arrow::DictionaryType>(*type).value_type());
  if (id == Type::MAP) {
    ARROW_ASSIGN_OR_RAISE(const TypePtr key, DeltaTypeFor(As<arrow::MapType>(*type).key_type()));
    ARROW_ASSIGN_OR_RAISE(const TypePtr item, DeltaTypeFor(As<arrow::MapType>(*type).item_type()));
    return arrow::map(key, item);
  }
  if (id != Type::STRUCT && !IsAnyList(id)) return PrimitiveFor(type);
  arrow::FieldVector fields;
  for (const FieldPtr& field : type->fields()) {
    ARROW_ASSIGN_OR_RAISE(const TypePtr inside, DeltaTypeFor(field->type()));
    fields.push_back(arrow::field(field->name(), inside));
  }
  return id == Type::STRUCT ? arrow::struct_(fields) : ListOf(fields[0]->type());
}

Result<ArrayPtr> ConformStored(const ArrayPtr& values, const TypePtr& type, Mapping mapping) {
  return Conformer(mapping, /*from_user=*/false).Conform(values, type);
}

Result<ArrayPtr> ConformInput(const ArrayPtr& values, const TypePtr& type) {
  return Conformer(Mapping::kNone, /*from_user=*/true).Conform(values, type);
}

ArrayPtr Relabel(const ArrayPtr& values, const TypePtr& type) {
  return arrow::is_nested(type->id()) ? arrow::MakeArray(RelabelData(*values->data(), type))
                                      : values;
}

}  // namespace lakefeed::delta
