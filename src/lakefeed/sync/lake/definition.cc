#include "lakefeed/sync/lake/definition.h"

#include <algorithm>
#include <utility>

#include "lakefeed/delta/edit/definition.h"
#include "lakefeed/delta/log/column_mapping.h"
#include "lakefeed/delta/write/row_rules.h"
#include "lakefeed/history/format/row_key.h"
#include "lakefeed/sync/lake/sql_types.h"

namespace lakefeed::sync {
namespace {

Status Drop(delta::Transaction& transaction, const Names& columns) {
  delta::Snapshot wanted = transaction.planned();
  ARROW_ASSIGN_OR_RAISE(const delta::RowRules rules, delta::RowRules::Of(wanted));
  arrow::FieldVector kept;
  for (int i = 0; i < wanted.schema->num_fields(); ++i) {
    const std::string& name = wanted.schema->field(i)->name();
    if (!Contains(columns, name)) {
      kept.push_back(wanted.schema->field(i));
    } else if (rules.FirstThatNames(i) || Contains(wanted.metadata.partition_columns, name) ||
               Contains(delta::ClusteringNames(wanted), name)) {
      return Fail(ErrorKind::kUsage,
                  "'{}' cannot be dropped, since a rule or the table's layout uses it; turn "
                  "drop_extra_columns off",
                  name);
    }
  }
  wanted.schema = arrow::schema(std::move(kept));
  return transaction.SetMetadata(std::move(wanted));
}

StringMap PropertiesForErase(const delta::Snapshot& before, const Names& stored,
                             const db::SinkPlan& plan) {
  const auto as_stored = [&](const std::string& name) {
    const auto index = FindName(stored, name);
    return index ? stored[*index] : name;
  };
  Names key = plan.key;
  std::ranges::transform(key, key.begin(), as_stored);
  // A column that is no longer copied keeps its masked values.
  StringMap masks = history::RowMasksOf(before);
  for (const db::SinkColumn& column : plan.columns) masks[as_stored(column.name)] = column.mask;
  std::erase_if(masks, [](const auto& entry) { return entry.second.empty(); });

  StringMap properties;
  const auto record = [&](const char* name, const Json& value) {
    if (!value.empty() || before.Property(name)) properties[name] = DumpJson(value);
  };
  record(history::kRowKeyProperty, key);
  record(history::kRowMasksProperty, masks);
  return properties;
}

}  // namespace

bool ReplacesAll(const db::SinkPlan& plan) {
  return plan.merging == db::Merging::kReplaceAll || plan.merging == db::Merging::kReplaceAllStaged;
}

Result<db::SchemaChanges> Define(delta::Transaction& transaction, const db::SinkPlan& plan,
                                 Context& context) {
  const delta::Snapshot& before = transaction.base().snapshot();
  const Names stored = before.exists() ? before.schema->field_names() : Names();
  db::SchemaChanges changes{.table_created = !before.exists()};
  if (plan.drop_extra_columns) changes.columns_dropped = stored;
  arrow::FieldVector added;
  for (const db::SinkColumn& column : plan.columns) {
    if (const auto index = FindName(stored, column.name)) {
      std::erase(changes.columns_dropped, stored[*index]);
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const TypePtr type,
                          column.sql_type.empty() ? column.type : DeltaTypeForSql(column.sql_type));
    added.push_back(arrow::field(column.name, type));
    if (before.exists()) changes.columns_added.push_back(column.name);
  }
  delta::WriteOptions options{.schema_mode = delta::SchemaMode::kMerge};
  options.properties = PropertiesForErase(before, stored, plan);
  if (!changes.columns_dropped.empty() && !ReplacesAll(plan) &&
      delta::MappingOf(before) == delta::Mapping::kNone) {
    options.properties[delta::kMappingProperty] = "name";
    context.Notice("column mapping was turned on to drop a column; readers must support it");
  }
  ARROW_RETURN_NOT_OK(
      delta::PlanDefinition(transaction, arrow::Schema(std::move(added)), options, context));
  if (!changes.columns_dropped.empty())
    ARROW_RETURN_NOT_OK(Drop(transaction, changes.columns_dropped));
  return changes;
}

}  // namespace lakefeed::sync
