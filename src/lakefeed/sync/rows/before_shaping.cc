#include "lakefeed/sync/rows/before_shaping.h"

#include <algorithm>
#include <utility>

#include "lakefeed/history/format/columns.h"
#include "lakefeed/sync/rows/columns.h"

namespace lakefeed::sync {

SchemaPtr BeforeShaping(const arrow::Schema& stored, const db::Relation& relation,
                        const history::ShapeOptions& shape) {
  Names names;
  for (const auto& rename : shape.renames) names.push_back(rename.first);
  for (const db::Column& column : relation.columns) names.push_back(column.name);
  arrow::FieldVector fields;
  for (const auto& field : stored.fields()) {
    const auto origin = std::ranges::find_if(names, [&](const std::string& name) {
      const std::string renamed = ValueFor(shape.renames, name);
      const std::string& shaped = renamed.empty() ? name : renamed;
      return shaped == field->name() || history::StoredName(shaped) == field->name();
    });
    fields.push_back(arrow::field(origin == names.end() ? field->name() : *origin, field->type()));
  }
  for (const std::string& name : shape.exclude.value_or(Names())) {
    if (!FindName(arrow::Schema(fields).field_names(), name))
      fields.push_back(arrow::field(name, arrow::utf8()));
  }
  return arrow::schema(std::move(fields));
}

}  // namespace lakefeed::sync
