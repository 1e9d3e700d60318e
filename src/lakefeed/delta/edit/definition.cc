#include "lakefeed/delta/edit/definition.h"

#include <algorithm>
#include <utility>

#include "lakefeed/delta/scan/scan.h"
#include "lakefeed/delta/write/input.h"
#include "lakefeed/delta/write/metadata_rules.h"

namespace lakefeed::delta {
namespace {

bool NeedsMapping(const arrow::Field& field) {
  return field.name().find_first_of(" \t\n,;{}()=") != std::string::npos;
}

// Spark's plain Parquet output is named alike, but has "-c000" after the UUID.
bool HasOurName(const std::string& name) {
  constexpr std::string_view kPattern = "part-00000-00000000-0000-0000-0000-000000000000";
  return name.starts_with("part-") && name.find('.') == kPattern.size() &&
         name.ends_with(".parquet");
}

bool IsPartitionOfOurs(storage::Storage& storage, const std::string& name) {
  if (!Contains(name, '=')) return false;
  const auto files = storage.ListFiles(name, [](const std::string&) { return true; });
  return files.ok() && std::ranges::all_of(*files, [](const auto& file) {
           return HasOurName(file.path.substr(file.path.rfind('/') + 1));
         });
}

Result<SchemaPtr> ChooseSchema(const Snapshot& before, const arrow::Schema& data, SchemaMode mode) {
  if (!before.exists() || mode == SchemaMode::kOverwrite) return SchemaFor(data);
  return mode == SchemaMode::kMerge ? MergeSchemas(*before.schema, data) : before.schema;
}

Status SetPartitioning(const WriteOptions& options, bool may_change, Snapshot& wanted) {
  Names& recorded = wanted.metadata.partition_columns;
  const Names columns = wanted.schema->field_names();
  Names asked = options.partition_by.value_or(recorded);
  for (std::string& name : asked) {
    if (const auto index = FindName(columns, name)) name = columns[*index];
  }
  if (may_change) recorded = asked;
  if (!options.partition_by || asked == recorded) return Status::OK();
  return Fail(ErrorKind::kUsage,
              "the table is partitioned by ({}), not ({}); to change that, overwrite it with the "
              "schema mode 'overwrite'",
              Join(recorded), Join(asked));
}

Status SetClustering(Transaction& transaction, const Names& names) {
  Snapshot wanted = transaction.planned();
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields, SelectFields(wanted.schema, names));
  Json paths = Json::array();
  for (const FieldPtr& field : fields->fields())
    paths.push_back(Json::array({PhysicalName(*field, MappingOf(wanted))}));
  std::erase_if(wanted.domains,
                [](const DomainMetadata& domain) { return domain.domain == "delta.clustering"; });
  wanted.domains.push_back({"delta.clustering", DumpJson({{"clusteringColumns", paths}})});
  return transaction.SetMetadata(std::move(wanted));
}

}  // namespace

Status CheckFolderIsFree(const Table& empty) {
  storage::Storage& storage = *empty.storage();
  ARROW_ASSIGN_OR_RAISE(const Names names, storage.List(""));
  for (const std::string& name : names) {
    // These are what a first write that is running, or was killed, has made.
    const bool ours = HasOurName(name) || IsPartitionOfOurs(storage, name);
    if (ours || name.starts_with('_') || name.starts_with('.') || name == "lost+found") continue;
    ARROW_ASSIGN_OR_RAISE(const Table table, empty.Latest());
    if (table.snapshot().exists()) {
      return Fail(ErrorKind::kConflict, "another writer created {} first; run again",
                  storage.location());
    }
    return Fail(
        ErrorKind::kUsage,
        "{} is not a Delta table and already holds '{}'; give each table a folder of its own",
        storage.location(), name);
  }
  return Status::OK();
}

Status PlanDefinition(Transaction& transaction, const arrow::Schema& data,
                      const WriteOptions& options, Context& context) {
  const Snapshot& before = transaction.base().snapshot();
  Snapshot wanted = before.Header();
  ARROW_ASSIGN_OR_RAISE(wanted.schema, ChooseSchema(before, data, options.schema_mode));
  const bool redefines = !before.exists() || options.schema_mode == SchemaMode::kOverwrite;
  ARROW_RETURN_NOT_OK(SetPartitioning(options, redefines, wanted));
  ARROW_RETURN_NOT_OK(CheckProperties(options.properties));
  StringMap& properties = wanted.metadata.configuration;
  for (const auto& [name, value] : options.properties) properties[name] = value;
  if (options.change.deletion_vectors == true) properties["delta.enableDeletionVectors"] = "true";
  if (options.name) wanted.metadata.name = options.name;
  if (options.description) wanted.metadata.description = options.description;
  const bool newly_odd = AnyField(wanted.schema->fields(), NeedsMapping) &&
                         (redefines || !AnyField(before.schema->fields(), NeedsMapping));
  if (newly_odd && !properties.contains(kMappingProperty)) {
    properties[kMappingProperty] = "name";
    context.Notice(
        "column mapping was turned on, since a column's name has a space or one of ,;{}()=");
  }
  ARROW_RETURN_NOT_OK(transaction.SetMetadata(std::move(wanted)));
  if (!options.cluster_by.empty()) {
    ARROW_RETURN_NOT_OK(SetClustering(transaction, options.cluster_by));
  } else if (redefines && before.Domain("delta.clustering")) {
    Names kept = ClusteringNames(before);
    std::erase_if(kept,
                  [&](const std::string& name) { return !FindName(data.field_names(), name); });
    ARROW_RETURN_NOT_OK(SetClustering(transaction, kept));
  }
  const bool keeps_rows = options.mode != WriteMode::kOverwrite || !options.replace_where.empty();
  return keeps_rows ? PrepareExistingRows(transaction, options.change.budget, context)
                    : Status::OK();
}

Status PrepareExistingRows(Transaction& transaction, const Budget& budget, Context& context) {
  const Snapshot& before = transaction.base().snapshot();
  const Snapshot& planned = transaction.planned();
  const auto lacks_ids = [](const DataFile& file) { return !file.base_row_id; };
  if (planned.PropertyIsTrue("delta.enableRowTracking") &&
      std::ranges::any_of(before.files, lacks_ids) && transaction.actions().adds.empty()) {
    return Fail(ErrorKind::kUsage,
                "the table's rows have no ids yet; turn row tracking on with alter");
  }
  const bool new_constraint =
      std::ranges::any_of(planned.metadata.configuration, [&](const auto& property) {
        return property.first.starts_with("delta.constraints.") &&
               before.Property(property.first) != property.second;
      });
  if (!new_constraint) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const RowRules rules, RowRules::Of(planned));
  transaction.NoteRead({});
  context.progress().Begin("Checking rows", 0);
  return ForEachBatch(*Scan(PlannedTable(transaction), planned.schema, {}, budget),
                      [&](const BatchPtr& rows) {
                        ARROW_RETURN_NOT_OK(context.cancellation().Check());
                        context.progress().Advance(rows->num_rows());
                        return rules.Check(*rows);
                      });
}

}  // namespace lakefeed::delta
