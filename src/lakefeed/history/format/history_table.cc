#include "lakefeed/history/format/history_table.h"

#include <algorithm>
#include <utility>

#include "lakefeed/delta/log/schema.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/format/old_folder.h"

namespace lakefeed::history {
namespace {

bool Stands(const delta::FieldPtr& field, const arrow::Field& system) {
  return field && field->name() == system.name() && field->type()->id() == system.type()->id();
}

bool HasSystemColumns(const arrow::Schema& schema) {
  return std::ranges::all_of(SystemFields(), [&](const auto& system) {
    return Stands(schema.GetFieldByName(system->name()), *system);
  });
}

bool HasLoadMonth(const delta::Snapshot& table) {
  return Contains(table.metadata.partition_columns, kLoadMonthColumn);
}

/// As much as the folder around a table of sql2deltalake tells.
Result<Settings> InheritedSettings(const delta::Table& table) {
  const Names stored = table.schema()->field_names();
  Heritage heritage{.shows_row_version = FindName(stored, "xmin").has_value()};
  Names key;
  ARROW_ASSIGN_OR_RAISE(const auto folder, OldFolder::Around(*table.storage()));
  if (!folder) return Settings{.heritage = heritage};
  ARROW_ASSIGN_OR_RAISE(const Json listed, folder->ListedColumns());
  for (const Json& column : listed)
    heritage.shows_row_version |= StringMember(column, "column_name") == "xmin";
  ARROW_ASSIGN_OR_RAISE(const Names tracked, folder->TrackedColumns());
  for (size_t i = 0; i < tracked.size(); ++i) {
    const auto column = FindName(stored, tracked[i]);
    const bool is_last = i + 1 == tracked.size();
    if (!column && !is_last) return Settings{.heritage = heritage};
    if (column) (is_last ? heritage.delta_column : key.emplace_back()) = stored[*column];
  }
  return Settings{.key = std::move(key), .heritage = heritage};
}

}  // namespace

Result<HistoryTable> HistoryTable::From(delta::Table table) {
  const StringMap& properties = table.snapshot().metadata.configuration;
  const bool inherited = !HasSettings(properties);
  if (inherited && !HasSystemColumns(*table.schema())) {
    return Fail(ErrorKind::kUsage,
                "{} is a Delta table that lakefeed did not load, so it has no history of rows; "
                "choose another target",
                table.location());
  }
  auto settings = inherited ? InheritedSettings(table) : ParseSettings(properties);
  ARROW_RETURN_NOT_OK(About(table.location(), settings.status()));
  const auto lacks = [&](const std::string& name) {
    return Fail(ErrorKind::kFailed,
                "{} has lost its column '{}' or that column's type; restore an earlier version",
                table.location(), name);
  };
  arrow::FieldVector fields = table.schema()->fields();
  for (const auto& system : settings->mirror ? arrow::FieldVector() : SystemFields()) {
    const size_t removed =
        std::erase_if(fields, [&](const auto& field) { return Stands(field, *system); });
    if (removed == 0) return lacks(system->name());
  }
  if (HasLoadMonth(table.snapshot()))
    std::erase_if(fields, [](const auto& field) { return field->name() == kLoadMonthColumn; });
  SchemaPtr data_schema = arrow::schema(std::move(fields));
  for (const std::string& name : settings->key) {
    if (!data_schema->GetFieldByName(name)) return lacks(name);
  }
  return HistoryTable{std::move(table), std::move(*settings), std::move(data_schema), inherited};
}

bool HistoryTable::by_month() const { return HasLoadMonth(table.snapshot()); }

void PartitionByMonth(delta::Snapshot& table, bool by_month) {
  if (HasLoadMonth(table) == by_month) return;
  arrow::FieldVector fields = table.schema->fields();
  std::erase_if(fields, [](const auto& field) { return field->name() == kLoadMonthColumn; });
  std::erase(table.metadata.partition_columns, kLoadMonthColumn);
  if (by_month) {
    fields.push_back(LoadMonthField());
    table.metadata.partition_columns.push_back(kLoadMonthColumn);
  }
  table.schema = arrow::schema(std::move(fields));
}

bool MayChangeCurrentRows(const delta::Actions& commit) {
  return commit.ChangesData() && StringMember(commit.commit_info, "operation") != kPruneOperation;
}

}  // namespace lakefeed::history
