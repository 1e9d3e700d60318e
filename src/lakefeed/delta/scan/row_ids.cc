#include "lakefeed/delta/scan/row_ids.h"

#include <arrow/util/key_value_metadata.h>

namespace lakefeed::delta {
namespace {

constexpr const char* kFactKey = "lakefeed.rowFact";

FieldPtr FactField(const std::string& name, RowFact fact) {
  return arrow::field(
      name, arrow::int64(), /*nullable=*/true,
      arrow::key_value_metadata({kFactKey}, {std::to_string(static_cast<int>(fact))}));
}

}  // namespace

RowFact FactOf(const arrow::Field& field) {
  const int index = field.metadata() ? field.metadata()->FindKey(kFactKey) : -1;
  if (index < 0) return RowFact::kNone;
  return static_cast<RowFact>(ParseNumber<int>(field.metadata()->value(index)).value_or(0));
}

FieldPtr PositionField() { return FactField("position", RowFact::kPosition); }

SchemaPtr SchemaWithRowIds(const Snapshot& snapshot) {
  const auto id = snapshot.Property(kRowIdColumnProperty);
  const auto version = snapshot.Property(kCommitVersionColumnProperty);
  if (!snapshot.PropertyIsTrue("delta.enableRowTracking") || !id || !version)
    return snapshot.schema;
  arrow::FieldVector fields = snapshot.schema->fields();
  fields.push_back(FactField(*id, RowFact::kRowId));
  fields.push_back(FactField(*version, RowFact::kCommitVersion));
  return arrow::schema(std::move(fields));
}

}  // namespace lakefeed::delta
