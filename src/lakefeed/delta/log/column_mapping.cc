#include "lakefeed/delta/log/column_mapping.h"

#include <algorithm>

#include <arrow/util/key_value_metadata.h>

#include "lakefeed/core/random.h"

namespace lakefeed::delta {
namespace {

constexpr const char* kIdKey = "delta.columnMapping.id";
constexpr const char* kNameKey = "delta.columnMapping.physicalName";
constexpr const char* kMaxIdProperty = "delta.columnMapping.maxColumnId";
constexpr const char* kParquetIdKey = "PARQUET:field_id";

Mapping MappingAskedFor(const Snapshot& snapshot) {
  const std::string mode = Lower(snapshot.Property(kMappingProperty).value_or(""));
  if (mode == "name") return Mapping::kName;
  return mode == "id" ? Mapping::kId : Mapping::kNone;
}

}  // namespace

Mapping MappingOf(const Snapshot& snapshot) {
  const Protocol& protocol = snapshot.protocol;
  const bool supported =
      protocol.min_reader_version == 2 || Contains(protocol.reader_features, "columnMapping");
  return supported ? MappingAskedFor(snapshot) : Mapping::kNone;
}

std::string PhysicalName(const arrow::Field& field, Mapping mapping) {
  if (mapping == Mapping::kNone) return field.name();
  return StringMember(FieldMetadata(field), kNameKey).value_or(field.name());
}

std::optional<int> FindStored(const arrow::FieldVector& stored, const arrow::Field& field,
                              Mapping mapping) {
  const auto id = mapping == Mapping::kId ? IntMember(FieldMetadata(field), kIdKey) : std::nullopt;
  Names labels;
  for (const FieldPtr& candidate : stored) {
    const auto& metadata = candidate->metadata();
    labels.push_back(!id ? candidate->name() : "");
    if (id && metadata) labels.back() = metadata->Get(kParquetIdKey).ValueOr("");
  }
  return FindName(labels, id ? std::to_string(*id) : PhysicalName(field, mapping));
}

SchemaPtr PhysicalSchema(const arrow::Schema& schema, Mapping mapping) {
  return MapFields(schema, [&](const FieldPtr& field) {
    const FieldPtr named = arrow::field(PhysicalName(*field, mapping), field->type());
    const auto id = IntMember(FieldMetadata(*field), kIdKey);
    if (mapping == Mapping::kNone || !id) return named;
    return named->WithMetadata(arrow::key_value_metadata({kParquetIdKey}, {std::to_string(*id)}));
  });
}

Status AssignMapping(const Snapshot& before, Snapshot& planned) {
  const Mapping was = MappingOf(before);
  const Mapping mapping = MappingAskedFor(planned);
  if (!before.files.empty() && mapping != was &&
      (was != Mapping::kNone || mapping != Mapping::kName)) {
    return Fail(ErrorKind::kUsage, "on a table with data, {} can only change from none to name",
                kMappingProperty);
  }
  if (mapping == Mapping::kNone) {
    if (was == Mapping::kNone) return Status::OK();
    planned.schema =
        arrow::schema(WithoutMapping(arrow::field("", arrow::struct_(planned.schema->fields())))
                          ->type()
                          ->fields());
    return Status::OK();
  }
  const auto has_other_name = [](const arrow::Field& field) {
    return PhysicalName(field, Mapping::kName) != field.name();
  };
  if (was == Mapping::kNone && !before.files.empty() &&
      AnyField(before.schema->fields(), has_other_name)) {
    return Fail(
        ErrorKind::kUsage,
        "the schema has physical names that its files do not use, so mapping cannot be turned on");
  }
  int64_t max_id = ParseNumber<int64_t>(before.Property(kMaxIdProperty).value_or("")).value_or(0);
  AnyField(planned.schema->fields(), [&](const arrow::Field& field) {
    max_id = std::max(max_id, IntMember(FieldMetadata(field), kIdKey).value_or(0));
    return false;
  });
  const bool keep_names = before.exists() && was == Mapping::kNone;
  planned.schema = MapFields(*planned.schema, [&](const FieldPtr& field) {
    Json metadata = FieldMetadata(*field);
    if (metadata.contains(kIdKey)) return field;
    metadata[kIdKey] = ++max_id;
    if (!metadata.contains(kNameKey))
      metadata[kNameKey] = keep_names ? field->name() : "col-" + RandomUuid();
    return WithFieldMetadata(field, metadata);
  });
  planned.metadata.configuration[kMaxIdProperty] = std::to_string(max_id);
  return Status::OK();
}

FieldPtr WithNewPhysicalName(const FieldPtr& field) {
  return WithFieldMetadata(field, {{kNameKey, "col-" + RandomUuid()}});
}

FieldPtr WithoutMapping(const FieldPtr& field) {
  return MapFields(arrow::Schema({field}),
                   [](const FieldPtr& inner) {
                     Json metadata = FieldMetadata(*inner);
                     metadata.erase(kIdKey);
                     metadata.erase(kNameKey);
                     return WithFieldMetadata(inner, metadata);
                   })
      ->field(0);
}

}  // namespace lakefeed::delta
