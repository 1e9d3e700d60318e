#include "lakefeed/history/takeover/adopt.h"

#include <algorithm>
#include <utility>

#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/plan/shape.h"
#include "lakefeed/history/takeover/column_list.h"
#include "lakefeed/history/takeover/old_names.h"
#include "lakefeed/history/takeover/old_trim.h"

namespace lakefeed::history {
namespace {

/// Null if the table does not have that source column.
delta::FieldPtr StoredField(const HistoryTable& history, const std::string& source_name) {
  const auto position =
      FindName(history.data_schema->field_names(), TargetName(history.settings.shape, source_name));
  return position ? history.data_schema->field(*position) : nullptr;
}

Status AdoptNames(const Session& session, const std::optional<OldFolder>& folder,
                  HistoryTable& history) {
  ARROW_ASSIGN_OR_RAISE(const Json listed, folder ? folder->ListedColumns() : Json::array());
  Names source_names;
  for (const Json& entry : listed)
    source_names.push_back(StringMember(entry, "column_name").value_or(""));
  if (listed.empty()) {
    for (const db::Column& column : session.source->relation().columns)
      source_names.push_back(column.name);
  }
  Names stored_names = history.data_schema->field_names();
  for (const auto& [name, target] : session.options.shape.renames) {
    std::erase(source_names, name);
    std::erase(stored_names, StoredName(target));
  }
  history.settings.shape.stored_names =
      MatchNames(std::move(source_names), std::move(stored_names), !listed.empty());
  Names matches;
  for (const auto& [name, stored] : history.settings.shape.stored_names)
    matches.push_back(fmt::format("'{}' as '{}'", name, stored));
  if (!matches.empty()) session.workspace.context.Notice("it stores " + Join(matches));
  return Status::OK();
}

// On Spark, sql2deltalake gave every timestamp a zone.
bool StoresZones(const db::Relation& relation, const HistoryTable& history) {
  return std::ranges::any_of(relation.columns, [&](const db::Column& column) {
    const delta::FieldPtr field = StoredField(history, column.name);
    return field && IsWallClock(*column.type) && field->type()->Equals(*InstantType());
  });
}

/// None if the table lacks one of its columns.
Result<Names> WantedKey(const Session& session, const HistoryTable& history) {
  const db::Relation& relation = session.source->relation();
  Names key;
  for (const std::string& name : session.options.key.value_or(relation.key)) {
    ARROW_ASSIGN_OR_RAISE(const int column,
                          FindSourceColumn(relation, history.settings.shape, name, "--key"));
    const delta::FieldPtr field = StoredField(history, relation.columns[column].name);
    if (!field) return Names();
    if (!Contains(key, field->name())) key.push_back(field->name());
  }
  return key;
}

Names TrimmableColumns(const db::Relation& relation, const HistoryTable& history) {
  Names names;
  for (const db::Column& column : relation.columns) {
    const delta::FieldPtr field = StoredField(history, column.name);
    if (column.is_character && field && field->type()->id() == arrow::Type::STRING)
      names.push_back(field->name());
  }
  return names;
}

/// As the plan stores it. Empty if there is none.
std::string DeltaColumn(const Session& session, const std::string& recorded) {
  const std::optional<DropIn>& drop_in = session.options.drop_in;
  for (const ColumnPlan& column : session.plan.columns) {
    bool chosen = recorded.empty() ? !column.is_content : column.field->name() == recorded;
    if (drop_in) chosen = column.source && column.source_name == drop_in->delta_column;
    if (chosen) return column.field->name();
  }
  return "";
}

}  // namespace

std::optional<Heritage> HeritageOf(const Session& session) {
  if (const auto& drop_in = session.options.drop_in)
    return Heritage{.shows_row_version = drop_in->shows_row_version};
  return session.history ? session.history->settings.heritage : std::nullopt;
}

Status Adopt(const Session& session, HistoryTable& history) {
  const db::Relation& relation = session.source->relation();
  Settings& settings = history.settings;
  ARROW_ASSIGN_OR_RAISE(const auto folder, OldFolder::Around(*history.table.storage()));
  settings.source = relation.identity;
  if (!session.options.shape.stored_names)
    ARROW_RETURN_NOT_OK(AdoptNames(session, folder, history));
  // Nothing is recorded yet, so no option can be a change.
  LoadOptions accepting = session.options;
  accepting.accept_changes = true;
  ARROW_ASSIGN_OR_RAISE(settings.shape, ResolveShape(accepting, relation, &history));
  // The rows that are there were neither masked nor transformed.
  settings.shape.masks.clear();
  settings.shape.mask_key_id.clear();
  settings.shape.transformed = false;
  settings.shape.naive_timestamps_as_utc =
      accepting.shape.naive_timestamps_as_utc.value_or(StoresZones(relation, history));
  if (settings.key.empty()) {
    ARROW_ASSIGN_OR_RAISE(settings.key, WantedKey(session, history));
  }
  if (!accepting.shape.trim) {
    ARROW_ASSIGN_OR_RAISE(settings.shape.trim, WasTrimmed(session.workspace, history, folder,
                                                          TrimmableColumns(relation, history)));
  }
  session.workspace.context.Notice(fmt::format(
      "sql2deltalake wrote {}; carrying on with {}, and with text {}", history.table.location(),
      settings.key.empty() ? "no key" : fmt::format("the key ({})", Join(settings.key)),
      settings.shape.trim ? "trimmed" : "not trimmed"));
  return Status::OK();
}

void CarryOn(Session& session, Heritage heritage) {
  Plan& plan = session.plan;
  heritage.delta_column = DeltaColumn(session, heritage.delta_column);
  plan.settings.heritage = std::move(heritage);
  arrow::FieldVector fields = plan.table_schema->fields();
  if (plan.continues_history) {
    // The table's columns in its order, then the new ones.
    fields.clear();
    for (const auto& stored : session.table.schema()->fields())
      fields.push_back(plan.table_schema->GetFieldByName(stored->name()));
    for (const auto& field : plan.table_schema->fields()) {
      if (!Contains(fields, field)) fields.push_back(field);
    }
  } else if (session.history) {
    fields[plan.columns.size()] = session.table.schema()->GetFieldByName(kTimestampColumn);
  } else if (session.options.drop_in && session.options.drop_in->zoneless_clock) {
    fields[plan.columns.size()] = arrow::field(kTimestampColumn, WallClockType());
  }
  plan.table_schema = arrow::schema(std::move(fields));
  session.listed_columns = ListColumns(session.source->relation(), plan);
}

}  // namespace lakefeed::history
