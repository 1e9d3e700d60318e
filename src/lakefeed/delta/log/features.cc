#include "lakefeed/delta/log/features.h"

#include <algorithm>
#include <array>

#include "lakefeed/delta/log/column_mapping.h"
#include "lakefeed/delta/log/schema.h"

namespace lakefeed::delta {
namespace {

constexpr int kReaderFeaturesVersion = 3;
constexpr int kWriterFeaturesVersion = 7;

struct Feature {
  std::string_view name;
  int reader_version;  ///< The lowest that has it.
  int writer_version;
  const char* property = nullptr;   ///< It is in use if this is "true".
  const char* field_key = nullptr;  ///< Or if a field's metadata has this.
};

constexpr auto kFeatures = std::to_array<Feature>({
    {"appendOnly", 1, 2, "delta.appendOnly"},
    {"invariants", 1, 2, nullptr, "delta.invariants"},
    {"checkConstraints", 1, 3},
    {"changeDataFeed", 1, 4, "delta.enableChangeDataFeed"},
    {"generatedColumns", 1, 4, nullptr, "delta.generationExpression"},
    {"columnMapping", 2, 5},
    {"identityColumns", 1, 6},
    {"allowColumnDefaults", 1, 7, nullptr, "CURRENT_DEFAULT"},
    {"clustering", 1, 7},
    {"domainMetadata", 1, 7},
    {"inCommitTimestamp", 1, 7, "delta.enableInCommitTimestamps"},
    {"rowTracking", 1, 7, "delta.enableRowTracking"},
    {"deletionVectors", 3, 7, "delta.enableDeletionVectors"},
    {"timestampNtz", 3, 7},
    {"typeWidening", 3, 7, "delta.enableTypeWidening"},
    {"typeWidening-preview", 3, 7},
    {"v2Checkpoint", 3, 7},
    {"vacuumProtocolCheck", 3, 7},
    {"variantType", 3, 7},
    {"variantType-preview", 3, 7},
    {"variantShredding", 3, 7},
    {"variantShredding-preview", 3, 7},
});

const Feature* Find(std::string_view name) {
  const auto* found = std::ranges::find(kFeatures, name, &Feature::name);
  return found == kFeatures.end() ? nullptr : found;
}

Status Unsupported(std::string_view what, std::string_view action) {
  return Fail(ErrorKind::kFailed, "the table uses {}, so lakefeed cannot {} it", what, action);
}

bool AnyFieldHas(const arrow::Schema& schema, const char* key) {
  return AnyField(schema.fields(),
                  [&](const arrow::Field& field) { return FieldMetadata(field).contains(key); });
}

Protocol WithFeatureLists(Protocol protocol, bool for_readers) {
  if (protocol.min_writer_version < kWriterFeaturesVersion) {
    for (const Feature& feature : kFeatures) {
      if (Supports(protocol, feature.name)) protocol.writer_features.emplace_back(feature.name);
    }
    protocol.min_writer_version = kWriterFeaturesVersion;
  }
  if (for_readers && protocol.min_reader_version < kReaderFeaturesVersion) {
    if (protocol.min_reader_version == 2) {
      protocol.reader_features.emplace_back("columnMapping");
    } else {
      std::erase(protocol.writer_features, "columnMapping");
    }
    protocol.min_reader_version = kReaderFeaturesVersion;
  }
  return protocol;
}

Protocol With(Protocol protocol, const Feature& feature) {
  const bool has_it =
      Supports(protocol, feature.name) && protocol.min_reader_version >= feature.reader_version;
  if (has_it || Supports(protocol, fmt::format("{}-preview", feature.name))) return protocol;
  if (std::max(protocol.min_writer_version, feature.writer_version) < kWriterFeaturesVersion) {
    protocol.min_reader_version = std::max(protocol.min_reader_version, feature.reader_version);
    protocol.min_writer_version = std::max(protocol.min_writer_version, feature.writer_version);
    return protocol;
  }
  protocol = WithFeatureLists(std::move(protocol), feature.reader_version > 1);
  if (!Contains(protocol.writer_features, feature.name))
    protocol.writer_features.emplace_back(feature.name);
  if (feature.reader_version > 1) protocol.reader_features.emplace_back(feature.name);
  return protocol;
}

Names FeaturesInUse(const Snapshot& snapshot) {
  Names used;
  const auto note = [&](std::string_view name, bool in_use) {
    if (in_use) used.emplace_back(name);
  };
  for (const Feature& feature : kFeatures) {
    note(feature.name, feature.property != nullptr && snapshot.PropertyIsTrue(feature.property));
    note(feature.name,
         feature.field_key != nullptr && AnyFieldHas(*snapshot.schema, feature.field_key));
  }
  for (const auto& [name, value] : snapshot.metadata.configuration) {
    note("checkConstraints", name.starts_with("delta.constraints."));
  }
  const auto& fields = snapshot.schema->fields();
  note("invariants",
       std::ranges::any_of(fields, [](const FieldPtr& field) { return !field->nullable(); }));
  note("columnMapping", snapshot.Property(kMappingProperty).value_or("none") != "none");
  note("timestampNtz",
       AnyField(fields, [](const arrow::Field& field) { return IsWallClock(*field.type()); }));
  note("variantType",
       AnyField(fields, [](const arrow::Field& field) { return IsVariant(*field.type()); }));
  note("v2Checkpoint", snapshot.Property("delta.checkpointPolicy") == "v2");
  note("clustering", snapshot.Domain("delta.clustering").has_value());
  return used;
}

Result<Protocol> WithVersionsAskedFor(Protocol protocol, StringMap& properties) {
  const auto take = [&](const char* name) {
    const auto node = properties.extract(name);
    return node ? ParseNumber<int>(node.mapped()).value_or(INT32_MAX) : 0;
  };
  const int reader = take("delta.minReaderVersion");
  const int writer = take("delta.minWriterVersion");
  if (reader > kReaderFeaturesVersion || writer > kWriterFeaturesVersion) {
    return Fail(ErrorKind::kUsage, "the highest protocol is reader version 3 and writer version 7");
  }
  if (reader >= 2) {
    protocol =
        reader == 2 ? With(protocol, *Find("columnMapping")) : WithFeatureLists(protocol, true);
  }
  if (writer == kWriterFeaturesVersion) return WithFeatureLists(protocol, false);
  protocol.min_writer_version = std::max(protocol.min_writer_version, writer);
  return protocol;
}

}  // namespace

bool Supports(const Protocol& protocol, std::string_view feature) {
  if (protocol.min_writer_version >= kWriterFeaturesVersion)
    return Contains(protocol.writer_features, feature);
  const Feature* known = Find(feature);
  return known != nullptr && known->writer_version <= protocol.min_writer_version;
}

Status CheckReadable(const Snapshot& snapshot) {
  const Protocol& protocol = snapshot.protocol;
  if (protocol.min_reader_version > kReaderFeaturesVersion) {
    return Unsupported(fmt::format("reader version {}", protocol.min_reader_version), "read");
  }
  for (const std::string& feature : protocol.reader_features) {
    if (Find(feature) == nullptr) return Unsupported("the feature " + feature, "read");
  }
  if (Lower(snapshot.metadata.format) != "parquet") {
    return Unsupported("the format " + snapshot.metadata.format, "read");
  }
  const std::string mapping = snapshot.Property(kMappingProperty).value_or("none");
  if (!Contains(Names{"none", "name", "id"}, Lower(mapping))) {
    return Unsupported("column mapping by " + mapping, "read");
  }
  for (const std::string& name : snapshot.metadata.partition_columns) {
    if (!FindName(snapshot.schema->field_names(), name)) {
      return Fail(ErrorKind::kFailed, "the partition column '{}' is not in the schema", name);
    }
  }
  return Status::OK();
}

Status CheckWritable(const Snapshot& snapshot) {
  const Protocol& protocol = snapshot.protocol;
  if (protocol.min_writer_version > kWriterFeaturesVersion) {
    return Unsupported(fmt::format("writer version {}", protocol.min_writer_version), "write");
  }
  for (const std::string& feature : protocol.writer_features) {
    if (Find(feature) == nullptr) return Unsupported("the feature " + feature, "write");
  }
  if (AnyFieldHas(*snapshot.schema, "delta.identity.start"))
    return Unsupported("identity columns", "write");
  return Status::OK();
}

Result<Protocol> RequiredProtocol(Snapshot& snapshot) {
  constexpr std::string_view kRequest = "delta.feature.";
  StringMap& properties = snapshot.metadata.configuration;
  Names wanted = FeaturesInUse(snapshot);
  std::erase_if(properties, [&](const auto& property) {
    if (property.first.starts_with(kRequest))
      wanted.push_back(property.first.substr(kRequest.size()));
    return property.first.starts_with(kRequest);
  });
  if (Contains(wanted, "rowTracking") || Contains(wanted, "clustering"))
    wanted.emplace_back("domainMetadata");
  Protocol protocol = snapshot.protocol;
  for (const std::string& name : wanted) {
    if (Find(name) == nullptr)
      return Fail(ErrorKind::kUsage, "lakefeed does not support the feature {}", name);
  }
  // With a list of features, the table need not claim the older ones that a version would imply.
  if (std::ranges::any_of(wanted, [](const std::string& name) {
        return Find(name)->writer_version == kWriterFeaturesVersion;
      })) {
    protocol = WithFeatureLists(std::move(protocol), false);
  }
  for (const std::string& name : wanted) protocol = With(std::move(protocol), *Find(name));
  return WithVersionsAskedFor(std::move(protocol), properties);
}

}  // namespace lakefeed::delta
