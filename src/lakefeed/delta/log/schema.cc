#include "lakefeed/delta/log/schema.h"

#include <algorithm>
#include <utility>
#include <vector>

#include <arrow/util/key_value_metadata.h>

namespace lakefeed::delta {
namespace {

using arrow::Type;

constexpr const char* kMetadataKey = "delta.metadata";
constexpr const char* kVariantKey = "delta.variant";

struct Primitive {
  std::string_view name;
  TypePtr type;
  Names synonyms;
};

const std::vector<Primitive>& Primitives() {
  static const std::vector<Primitive> kPrimitives = {
      {"string", arrow::utf8(), {"text", "varchar"}},
      {"long", arrow::int64(), {"bigint", "int64"}},
      {"integer", arrow::int32(), {"int", "int32"}},
      {"short", arrow::int16(), {"smallint", "int16"}},
      {"byte", arrow::int8(), {"tinyint"}},
      {"float", arrow::float32(), {"real", "float32"}},
      {"double", arrow::float64(), {"doubleprecision", "float64"}},
      {"boolean", arrow::boolean(), {"bool"}},
      {"binary", arrow::binary(), {"bytea", "blob"}},
      {"date", arrow::date32(), {}},
      {"timestamp", InstantType(), {"timestamptz"}},
      {"timestamp_ntz", WallClockType(), {}},
      {"void", arrow::null(), {}},
      {"variant", VariantType(), {}},
  };
  return kPrimitives;
}

TypePtr DecimalType(std::string_view arguments) {
  const size_t comma = arguments.find(',');
  const auto precision = ParseNumber<int>(arguments.substr(0, comma));
  const auto scale = comma == std::string_view::npos
                         ? std::optional(0)
                         : ParseNumber<int>(arguments.substr(comma + 1));
  if (!precision || !scale || *precision < 1 || *precision > kMaxDecimalDigits || *scale < 0 ||
      *scale > *precision) {
    return nullptr;
  }
  return arrow::decimal128(*precision, *scale);
}

/// Null if `spelling` names no primitive type.
TypePtr PrimitiveType(std::string_view spelling) {
  const std::string name = Lower(ReplaceAll(spelling, " ", ""));
  for (const Primitive& primitive : Primitives()) {
    if (primitive.name == name || Contains(primitive.synonyms, name)) return primitive.type;
  }
  if ((name.starts_with("decimal(") || name.starts_with("numeric(")) && name.ends_with(')')) {
    const size_t begin = name.find('(') + 1;
    return DecimalType(std::string_view(name).substr(begin, name.size() - begin - 1));
  }
  return nullptr;
}

Status TooDeep() {
  return Fail(ErrorKind::kFailed, "the schema is over the limit of {} levels of nesting",
              kMaxNesting);
}

Result<TypePtr> ParseType(const Json& json, int depth);

Result<arrow::FieldVector> ParseFields(const Json& json, int depth) {
  const Json& list = Member(json, "fields");
  if (!list.is_array()) return Fail(ErrorKind::kFailed, "the schema is malformed");
  arrow::FieldVector fields;
  for (const Json& field : list) {
    const auto name = StringMember(field, "name");
    if (!name) return Fail(ErrorKind::kFailed, "the schema has a field without a name");
    ARROW_ASSIGN_OR_RAISE(const TypePtr type, ParseType(Member(field, "type"), depth + 1));
    const bool nullable = BoolMember(field, "nullable").value_or(true);
    fields.push_back(
        WithFieldMetadata(arrow::field(*name, type, nullable), Member(field, "metadata")));
  }
  return fields;
}

Result<TypePtr> ParseType(const Json& json, int depth) {
  if (depth > kMaxNesting) return TooDeep();
  const std::string kind = StringMember(json, "type").value_or("");
  if (kind == "struct") {
    ARROW_ASSIGN_OR_RAISE(const auto fields, ParseFields(json, depth));
    return arrow::struct_(fields);
  }
  if (kind == "array") {
    ARROW_ASSIGN_OR_RAISE(const TypePtr element, ParseType(Member(json, "elementType"), depth + 1));
    return arrow::list(
        arrow::field("element", element, BoolMember(json, "containsNull").value_or(true)));
  }
  if (kind == "map") {
    ARROW_ASSIGN_OR_RAISE(const TypePtr key, ParseType(Member(json, "keyType"), depth + 1));
    ARROW_ASSIGN_OR_RAISE(const TypePtr value, ParseType(Member(json, "valueType"), depth + 1));
    return arrow::map(
        key, arrow::field("value", value, BoolMember(json, "valueContainsNull").value_or(true)));
  }
  if (TypePtr type = json.is_string() ? PrimitiveType(json.get<std::string>()) : nullptr) {
    return type;
  }
  return Fail(ErrorKind::kFailed, "the schema has the type {}, which lakefeed does not support",
              Excerpt(DumpJson(json)));
}

Result<Json> TypeJson(const arrow::DataType& type, int depth);

Result<Json> StructJson(const arrow::FieldVector& fields, int depth) {
  Json list = Json::array();
  for (const FieldPtr& field : fields) {
    ARROW_ASSIGN_OR_RAISE(Json type, TypeJson(*field->type(), depth + 1));
    list.push_back({{"name", field->name()},
                    {"type", std::move(type)},
                    {"nullable", field->nullable()},
                    {"metadata", FieldMetadata(*field)}});
  }
  return Json{{"type", "struct"}, {"fields", std::move(list)}};
}

Result<Json> TypeJson(const arrow::DataType& type, int depth) {
  if (depth > kMaxNesting) return TooDeep();
  if (IsVariant(type)) return Json("variant");
  if (type.id() == Type::STRUCT) return StructJson(type.fields(), depth);
  if (type.id() == Type::LIST) {
    ARROW_ASSIGN_OR_RAISE(Json element, TypeJson(*type.field(0)->type(), depth + 1));
    return Json{{"type", "array"},
                {"elementType", std::move(element)},
                {"containsNull", type.field(0)->nullable()}};
  }
  if (type.id() == Type::MAP) {
    const auto& map = As<arrow::MapType>(type);
    ARROW_ASSIGN_OR_RAISE(Json key, TypeJson(*map.key_type(), depth + 1));
    ARROW_ASSIGN_OR_RAISE(Json value, TypeJson(*map.item_type(), depth + 1));
    return Json{{"type", "map"},
                {"keyType", std::move(key)},
                {"valueType", std::move(value)},
                {"valueContainsNull", map.item_field()->nullable()}};
  }
  const std::string name = TypeName(type);
  const TypePtr parsed = PrimitiveType(name);
  if (parsed && parsed->Equals(type)) return Json(name);
  return Fail(ErrorKind::kUsage, "Delta has no type for {}", type.ToString());
}

}  // namespace

TypePtr VariantType() {
  const auto marker = arrow::key_value_metadata({kVariantKey}, {"true"});
  return arrow::struct_({arrow::field("metadata", arrow::binary(), /*nullable=*/false, marker),
                         arrow::field("value", arrow::binary(), /*nullable=*/false)});
}

bool IsVariant(const arrow::DataType& type) {
  return type.id() == Type::STRUCT && type.num_fields() == 2 && type.field(0)->metadata() &&
         type.field(0)->metadata()->Contains(kVariantKey);
}

Result<SchemaPtr> ParseSchema(std::string_view schema_string) {
  const Json json = ParseJson(schema_string);
  // ParseJson also gives null for a document that is sound but nests too deeply.
  if (json.is_null() && schema_string.starts_with('{') && Json::accept(schema_string)) {
    return TooDeep();
  }
  ARROW_ASSIGN_OR_RAISE(auto fields, ParseFields(json, 0));
  return arrow::schema(std::move(fields));
}

Result<std::string> FormatSchema(const arrow::Schema& schema) {
  ARROW_ASSIGN_OR_RAISE(const Json json, StructJson(schema.fields(), 0));
  return DumpJson(json);
}

Result<TypePtr> ParseTypeName(std::string_view text) {
  constexpr std::string_view kArray = "array<";
  const std::string name = Lower(Strip(text));
  if (name.starts_with(kArray) && name.ends_with('>')) {
    const auto element = PrimitiveType(name.substr(kArray.size(), name.size() - kArray.size() - 1));
    if (element) return ListOf(element);
  }
  if (TypePtr type = PrimitiveType(name)) return type;
  Names names;
  for (const Primitive& primitive : Primitives()) names.emplace_back(primitive.name);
  return Fail(ErrorKind::kUsage, "'{}' is not a type; use {}, decimal(P,S) or array<TYPE>", text,
              Join(names));
}

std::string TypeName(const arrow::DataType& type) {
  for (const Primitive& primitive : Primitives()) {
    if (primitive.type->Equals(type) && IsVariant(*primitive.type) == IsVariant(type)) {
      return std::string(primitive.name);
    }
  }
  switch (type.id()) {
    case Type::DECIMAL128: {
      const auto& decimal = As<arrow::Decimal128Type>(type);
      return fmt::format("decimal({},{})", decimal.precision(), decimal.scale());
    }
    case Type::LIST:
      return fmt::format("array<{}>", TypeName(*type.field(0)->type()));
    case Type::MAP: {
      const auto& map = As<arrow::MapType>(type);
      return fmt::format("map<{},{}>", TypeName(*map.key_type()), TypeName(*map.item_type()));
    }
    case Type::STRUCT: {
      Names fields;
      for (const FieldPtr& field : type.fields()) {
        fields.push_back(field->name() + ":" + TypeName(*field->type()));
      }
      return fmt::format("struct<{}>", Join(fields, ","));
    }
    default:
      return type.ToString();
  }
}

Json FieldMetadata(const arrow::Field& field) {
  const int index = field.metadata() ? field.metadata()->FindKey(kMetadataKey) : -1;
  const Json metadata = index < 0 ? Json() : ParseJson(field.metadata()->value(index));
  return metadata.is_object() ? metadata : Json::object();
}

FieldPtr WithFieldMetadata(const FieldPtr& field, const Json& metadata) {
  if (!metadata.is_object() || metadata.empty()) return field->RemoveMetadata();
  return field->WithMetadata(arrow::key_value_metadata({kMetadataKey}, {DumpJson(metadata)}));
}

TypePtr MapFields(const TypePtr& type, const std::function<FieldPtr(const FieldPtr&)>& change) {
  const auto inside = [&](const FieldPtr& field) {
    return field->WithType(MapFields(field->type(), change));
  };
  if (type->id() == Type::LIST) return arrow::list(inside(type->field(0)));
  if (type->id() == Type::MAP) {
    const auto& map = As<arrow::MapType>(*type);
    return arrow::map(MapFields(map.key_type(), change), inside(map.item_field()));
  }
  if (type->id() != Type::STRUCT || IsVariant(*type)) return type;
  arrow::FieldVector fields;
  for (const FieldPtr& field : type->fields()) {
    if (const FieldPtr changed = change(field)) fields.push_back(inside(changed));
  }
  return arrow::struct_(fields);
}

SchemaPtr MapFields(const arrow::Schema& schema,
                    const std::function<FieldPtr(const FieldPtr&)>& change) {
  return arrow::schema(MapFields(arrow::struct_(schema.fields()), change)->fields());
}

bool AnyField(const arrow::FieldVector& fields,
              const std::function<bool(const arrow::Field&)>& test) {
  return std::ranges::any_of(fields, [&](const FieldPtr& field) {
    return test(*field) || AnyField(field->type()->fields(), test);
  });
}

}  // namespace lakefeed::delta
