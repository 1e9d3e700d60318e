#include "lakefeed/delta/write/metadata_rules.h"

#include <algorithm>
#include <set>
#include <utility>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/calendar.h"
#include "lakefeed/core/random.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/log/partition_values.h"
#include "lakefeed/delta/scan/row_ids.h"

namespace lakefeed::delta {
namespace {

using Check = bool (*)(const std::string&);

bool IsFlag(const std::string& text) { return text == "true" || text == "false"; }
bool IsPositive(const std::string& text) { return ParseNumber<int>(text) > 0; }
bool IsInterval(const std::string& text) { return Contains(text, ' ') && ParseDurationMs(text); }
bool IsAnything(const std::string& /*text*/) { return true; }

// Other engines act on `delta.` properties, so one that we do not understand must not be set.
const std::map<std::string, std::pair<Check, const char*>>& KnownProperties() {
  static const std::pair<Check, const char*> kFlag = {IsFlag, "true or false"};
  static const std::pair<Check, const char*> kCount = {IsPositive, "a positive number"};
  static const std::pair<Check, const char*> kInterval = {IsInterval, "like 'interval 7 days'"};
  static const std::map<std::string, std::pair<Check, const char*>> kProperties = {
      {"delta.appendOnly", kFlag},
      {"delta.autoOptimize.autoCompact", kFlag},
      {"delta.autoOptimize.optimizeWrite", kFlag},
      {"delta.checkpointInterval", kCount},
      {"delta.checkpointPolicy",
       {[](const std::string& v) { return v == "classic" || v == "v2"; }, "classic or v2"}},
      {kMappingProperty,
       {[](const std::string& v) { return v == "none" || v == "name" || v == "id"; },
        "none, name or id"}},
      {"delta.dataSkippingNumIndexedCols",
       {[](const std::string& v) { return ParseNumber<int>(v) >= -1; }, "a number, or -1 for all"}},
      {"delta.dataSkippingStatsColumns", {IsAnything, ""}},
      {"delta.deletedFileRetentionDuration", kInterval},
      {"delta.enableChangeDataFeed", kFlag},
      {"delta.enableDeletionVectors", kFlag},
      {"delta.enableExpiredLogCleanup", kFlag},
      {"delta.enableInCommitTimestamps", kFlag},
      {"delta.enableRowTracking", kFlag},
      {"delta.enableTypeWidening", kFlag},
      {"delta.logRetentionDuration", kInterval},
      {"delta.minReaderVersion", kCount},
      {"delta.minWriterVersion", kCount},
      {"delta.parquet.compression.codec",
       {[](const std::string& v) { return Lower(v) == "zstd" || Lower(v) == "snappy"; },
        "zstd or snappy"}},
      {"delta.targetFileSize",
       {[](const std::string& v) { return ParseSize(v).ValueOr(0) > 0; }, "a size"}},
  };
  return kProperties;
}

Status CheckColumns(const arrow::FieldVector& fields) {
  std::set<std::string> seen;
  for (const FieldPtr& field : fields) {
    if (field->name().empty() || !IsUtf8(field->name()))
      return Fail(ErrorKind::kUsage, "a column has no usable name");
    if (!seen.insert(FoldCase(field->name())).second) {
      return Fail(ErrorKind::kUsage,
                  "two columns are named '{}', since Delta ignores case; rename one",
                  field->name());
    }
    if (field->type()->id() == arrow::Type::STRUCT && field->type()->num_fields() == 0) {
      return Fail(ErrorKind::kUsage, "column '{}' is a struct without fields", field->name());
    }
    ARROW_RETURN_NOT_OK(CheckColumns(field->type()->fields()));
  }
  return Status::OK();
}

Status CheckPartitioning(const Snapshot& table) {
  const Names& names = table.metadata.partition_columns;
  const std::vector<int> columns = PartitionColumns(table);
  if (std::set(columns.begin(), columns.end()).size() != names.size()) {
    return Fail(ErrorKind::kUsage, "cannot partition by {}; the columns are {}", Join(names),
                Join(table.schema->field_names()));
  }
  for (const int column : columns) {
    const arrow::Field& field = *table.schema->field(column);
    if (arrow::is_nested(field.type()->id()) || field.type()->id() == arrow::Type::NA) {
      return Fail(ErrorKind::kUsage, "cannot partition by '{}', which is {}", field.name(),
                  TypeName(*field.type()));
    }
  }
  if (std::ssize(names) == table.schema->num_fields()) {
    return Fail(ErrorKind::kUsage, "a table needs a column that is not a partition column");
  }
  if (!names.empty() && table.Domain("delta.clustering")) {
    return Fail(ErrorKind::kUsage, "a table cannot be both partitioned and clustered");
  }
  return Status::OK();
}

Status CheckChangeFeedNames(const Snapshot& table) {
  if (!table.PropertyIsTrue("delta.enableChangeDataFeed")) return Status::OK();
  for (const char* name : {"_change_type", "_commit_version", "_commit_timestamp"}) {
    if (FindName(table.schema->field_names(), name)) {
      return Fail(ErrorKind::kUsage, "the change feed needs the column name '{}' for itself", name);
    }
  }
  return Status::OK();
}

}  // namespace

Status CheckProperties(const StringMap& properties) {
  for (const auto& [name, value] : properties) {
    if (!Lower(name).starts_with("delta.") || name.starts_with("delta.feature.") ||
        name.starts_with("delta.constraints."))
      continue;
    const auto known = KnownProperties().find(name);
    if (known == KnownProperties().end())
      return Fail(ErrorKind::kUsage, "lakefeed cannot set the property {}", name);
    if (!known->second.first(value)) {
      return Fail(ErrorKind::kUsage, "the property {} must be {}, not '{}'", name,
                  known->second.second, value);
    }
  }
  return Status::OK();
}

Result<Snapshot> CompleteMetadata(const Snapshot& before, Snapshot wanted) {
  Metadata& metadata = wanted.metadata;
  if (!before.exists()) {
    metadata.id = RandomUuid();
    metadata.created_time_ms = NowMillis();
  }
  ARROW_RETURN_NOT_OK(CheckColumns(wanted.schema->fields()));
  ARROW_RETURN_NOT_OK(CheckPartitioning(wanted));
  ARROW_RETURN_NOT_OK(CheckChangeFeedNames(wanted));
  if (wanted.PropertyIsTrue("delta.enableRowTracking")) {
    metadata.configuration.try_emplace(kRowIdColumnProperty, "_row-id-col-" + RandomUuid());
    metadata.configuration.try_emplace(kCommitVersionColumnProperty,
                                       "_row-commit-version-col-" + RandomUuid());
  }
  ARROW_RETURN_NOT_OK(AssignMapping(before, wanted));
  // Another writer's text for the same schema is kept, so that it does not count as a change.
  ARROW_ASSIGN_OR_RAISE(const std::string text, FormatSchema(*wanted.schema));
  const bool same = before.exists() && FormatSchema(*before.schema).ValueOr("") == text;
  metadata.schema_string = same ? before.metadata.schema_string : text;
  if (metadata != before.metadata || wanted.domains.size() != before.domains.size()) {
    ARROW_ASSIGN_OR_RAISE(wanted.protocol, RequiredProtocol(wanted));
  }
  return wanted;
}

}  // namespace lakefeed::delta
