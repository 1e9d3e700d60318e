#include "lakefeed/delta/write/input.h"

#include <algorithm>
#include <span>
#include <utility>

#include <arrow/util/key_value_metadata.h>

#include "lakefeed/core/budget.h"
#include "lakefeed/delta/scan/conform.h"

namespace lakefeed::delta {
namespace {

using arrow::Type;

arrow::FieldVector MergeFields(arrow::FieldVector table, const arrow::FieldVector& data);

TypePtr MergeTypes(const TypePtr& table, const TypePtr& data) {
  if (table->id() == Type::NA) return data;
  if (table->id() != data->id() || IsVariant(*table)) return table;
  if (table->id() == Type::STRUCT)
    return arrow::struct_(MergeFields(table->fields(), data->fields()));
  if (table->id() == Type::LIST) {
    return arrow::list(
        table->field(0)->WithType(MergeTypes(table->field(0)->type(), data->field(0)->type())));
  }
  if (table->id() != Type::MAP) return table;
  const auto& map = As<arrow::MapType>(*table);
  return arrow::map(map.key_type(), map.item_field()->WithType(MergeTypes(
                                        map.item_type(), As<arrow::MapType>(*data).item_type())));
}

arrow::FieldVector MergeFields(arrow::FieldVector table, const arrow::FieldVector& data) {
  for (const FieldPtr& field : data) {
    if (const auto known = FindStored(table, *field, Mapping::kNone)) {
      table[*known] = table[*known]->WithType(MergeTypes(table[*known]->type(), field->type()));
    } else {
      table.push_back(arrow::field(field->name(), field->type()));
    }
  }
  return table;
}

template <typename Offset>
bool HasGapOverLimit(const arrow::ArrayData& data) {
  const std::span offsets(data.GetValues<Offset>(1), data.length + 1);
  return std::ranges::adjacent_find(
             offsets, [](Offset begin, Offset end) { return end - begin > kGiB; }) != offsets.end();
}

bool HasValueOverLimit(const arrow::ArrayData& data) {
  const Type::type id = data.type->id();
  if (arrow::is_base_binary_like(id) && data.buffers[2] && data.buffers[2]->size() > kGiB) {
    return arrow::is_binary_like(id) ? HasGapOverLimit<int32_t>(data)
                                     : HasGapOverLimit<int64_t>(data);
  }
  return std::ranges::any_of(data.child_data,
                             [](const auto& child) { return HasValueOverLimit(*child); });
}

}  // namespace

Result<SchemaPtr> SchemaFor(const arrow::Schema& data) {
  arrow::FieldVector fields;
  for (const FieldPtr& field : data.fields()) {
    const auto type = DeltaTypeFor(field->type());
    ARROW_RETURN_NOT_OK(About(fmt::format("column '{}'", field->name()), type.status()));
    Json metadata = FieldMetadata(*WithoutMapping(field));
    metadata.erase("delta.typeChanges");
    for (const char* key : {"comment", "delta.generationExpression", "delta.invariants"}) {
      if (field->metadata() && field->metadata()->Contains(key))
        metadata[key] = field->metadata()->Get(key).ValueOr("");
    }
    fields.push_back(
        WithFieldMetadata(arrow::field(field->name(), *type, field->nullable()), metadata));
  }
  return arrow::schema(std::move(fields));
}

Result<SchemaPtr> MergeSchemas(const arrow::Schema& table, const arrow::Schema& data) {
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr incoming, SchemaFor(data));
  return arrow::schema(MergeFields(table.fields(), incoming->fields()));
}

Result<std::vector<int>> MatchColumns(const arrow::Schema& table, const arrow::Schema& data,
                                      bool ignore_others) {
  std::vector<int> positions(table.num_fields(), -1);
  const Names names = table.field_names();
  for (int i = 0; i < data.num_fields(); ++i) {
    const std::string& name = data.field(i)->name();
    const auto column = FindName(names, name);
    if (column && positions[*column] >= 0)
      return Fail(ErrorKind::kUsage, "the data has two columns named '{}'", name);
    if (column) positions[*column] = i;
    if (column || ignore_others) continue;
    return Fail(
        ErrorKind::kData,
        "the table has no column '{}'; leave it out, or use the schema mode 'merge' to add it",
        name);
  }
  return positions;
}

Result<ArrayPtr> ConformColumn(const ArrayPtr& values, const arrow::Field& field) {
  if (HasValueOverLimit(*values->data())) {
    return Fail(ErrorKind::kData,
                "column '{}' has a value over the limit of 1 GiB; store it in parts", field.name());
  }
  auto conformed = ConformInput(values, field.type());
  if (!conformed.ok()) return About(fmt::format("column '{}'", field.name()), conformed.status());
  return conformed;
}

Result<ReaderPtr> AsTableRows(ReaderPtr data, const Snapshot& table) {
  ARROW_ASSIGN_OR_RAISE(auto positions,
                        MatchColumns(*table.schema, *data->schema(), /*ignore_others=*/false));
  ARROW_ASSIGN_OR_RAISE(RowRules rules, RowRules::Of(table));
  return MakeReader(table.schema,
                    [data = std::move(data), positions = std::move(positions),
                     rules = std::move(rules), schema = table.schema]() -> Result<BatchPtr> {
                      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, data->Next());
                      if (!batch) return nullptr;
                      arrow::ArrayVector columns(positions.size());
                      for (int i = 0; i < schema->num_fields(); ++i) {
                        if (positions[i] < 0) continue;
                        ARROW_ASSIGN_OR_RAISE(columns[i], ConformColumn(batch->column(positions[i]),
                                                                        *schema->field(i)));
                      }
                      return rules.Complete(schema, std::move(columns), batch->num_rows());
                    });
}

}  // namespace lakefeed::delta
