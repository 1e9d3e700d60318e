#include "lakefeed/history/format/history_table.h"

#include <utility>

#include "lakefeed/history/format/columns.h"

namespace lakefeed::history {

Result<HistoryTable> HistoryTable::From(delta::Table table) {
  const StringMap& properties = table.snapshot().metadata.configuration;
  if (!HasSettings(properties)) {
    return Fail(ErrorKind::kUsage,
                "{} is a Delta table that lakefeed did not load, so it has no history of rows; "
                "choose another target",
                table.location());
  }
  auto settings = ParseSettings(properties);
  ARROW_RETURN_NOT_OK(About(table.location(), settings.status()));
  const auto lacks = [&](const std::string& name) {
    return Fail(ErrorKind::kFailed,
                "{} has lost its column '{}' or that column's type; restore an earlier version",
                table.location(), name);
  };
  arrow::FieldVector fields = table.schema()->fields();
  for (const auto& system : settings->mirror ? arrow::FieldVector() : SystemFields()) {
    const size_t removed = std::erase_if(fields, [&](const auto& field) {
      return field->name() == system->name() && field->type()->Equals(system->type());
    });
    if (removed == 0) return lacks(system->name());
  }
  SchemaPtr data_schema = arrow::schema(std::move(fields));
  for (const std::string& name : settings->key) {
    if (!data_schema->GetFieldByName(name)) return lacks(name);
  }
  return HistoryTable{std::move(table), std::move(*settings), std::move(data_schema)};
}

}  // namespace lakefeed::history
