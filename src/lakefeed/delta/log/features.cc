#include "lakefeed/delta/log/features.h"

#include <algorithm>
#include <array>

#include "lakefeed/delta/log/schema.h"

namespace lakefeed::delta {
namespace {

constexpr int kReaderFeaturesVersion = 3;
constexpr int kWriterFeaturesVersion = 7;

struct LegacyFeature {
  const char* name;
  int writer_version;
};

constexpr std::array<LegacyFeature, 7> kLegacyFeatures = {{{"appendOnly", 2},
                                                           {"invariants", 2},
                                                           {"checkConstraints", 3},
                                                           {"changeDataFeed", 4},
                                                           {"generatedColumns", 4},
                                                           {"columnMapping", 5},
                                                           {"identityColumns", 6}}};

// A table may list these and not use them. The checks below catch real use.
constexpr std::array<std::string_view, 4> kReaderFeatures = {
    "timestampNtz", "columnMapping", "deletionVectors", "vacuumProtocolCheck"};

Status Unsupported(std::string_view what) {
  return Fail(ErrorKind::kFailed, "the table uses {}, which lakefeed does not support", what);
}

bool HasRule(const arrow::Field& field) {
  const Json metadata = FieldMetadata(field);
  return !field.nullable() || metadata.contains("delta.invariants") ||
         metadata.contains("delta.generationExpression") ||
         metadata.contains("delta.identity.start");
}

}  // namespace

Status CheckReadable(const Snapshot& snapshot) {
  const Protocol& protocol = snapshot.protocol;
  if (protocol.min_reader_version > kReaderFeaturesVersion) {
    return Unsupported(fmt::format("reader version {}", protocol.min_reader_version));
  }
  for (const std::string& feature : protocol.reader_features) {
    if (!Contains(kReaderFeatures, feature)) return Unsupported("the feature " + feature);
  }
  if (snapshot.Property("delta.columnMapping.mode").value_or("none") != "none") {
    return Unsupported("column mapping");
  }
  if (!snapshot.metadata.partition_columns.empty()) return Unsupported("partitions");
  const auto has_vector = [](const DataFile& file) { return file.deletion_vector.has_value(); };
  return std::ranges::any_of(snapshot.files, has_vector) ? Unsupported("deletion vectors")
                                                         : Status::OK();
}

Status CheckWritable(const Snapshot& snapshot) {
  const Protocol& protocol = snapshot.protocol;
  if (protocol.min_writer_version > kWriterFeaturesVersion) {
    return Unsupported(fmt::format("writer version {}", protocol.min_writer_version));
  }
  for (const std::string& feature : protocol.writer_features) {
    const bool legacy =
        std::ranges::find(kLegacyFeatures, feature, &LegacyFeature::name) != kLegacyFeatures.end();
    if (!legacy && !Contains(kReaderFeatures, feature)) {
      return Unsupported("the feature " + feature);
    }
  }
  for (const auto& [name, value] : snapshot.metadata.configuration) {
    if (name.starts_with("delta.constraints.")) return Unsupported("the constraint " + name);
  }
  return AnyField(snapshot.schema->fields(), HasRule)
             ? Unsupported("a NOT NULL, generated or identity column")
             : Status::OK();
}

Protocol ProtocolFor(Protocol current, const arrow::Schema& schema) {
  const std::string feature = "timestampNtz";
  const auto wall_clock = [](const arrow::Field& field) { return IsWallClock(*field.type()); };
  if (!AnyField(schema.fields(), wall_clock) || Contains(current.reader_features, feature)) {
    return current;
  }
  if (current.min_writer_version < kWriterFeaturesVersion) {
    for (const LegacyFeature& legacy : kLegacyFeatures) {
      if (legacy.writer_version <= current.min_writer_version) {
        current.writer_features.emplace_back(legacy.name);
      }
    }
  }
  if (current.min_reader_version == 2) current.reader_features.emplace_back("columnMapping");
  current.min_reader_version = kReaderFeaturesVersion;
  current.min_writer_version = kWriterFeaturesVersion;
  current.reader_features.push_back(feature);
  current.writer_features.push_back(feature);
  return current;
}

}  // namespace lakefeed::delta
