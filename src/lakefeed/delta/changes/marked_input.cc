#include "lakefeed/delta/changes/marked_input.h"

#include <utility>

#include "lakefeed/delta/changes/weights.h"
#include "lakefeed/delta/scan/conform.h"
#include "lakefeed/delta/write/input.h"

namespace lakefeed::delta {
namespace {

Result<int> FindMarker(const Names& given, const Names& own,
                       const std::optional<std::string>& marker) {
  std::vector<int> found;
  for (const std::string& name :
       marker ? Names{*marker} : Names{kChangeTypeColumn, kWeightColumn}) {
    const auto column = FindName(given, name);
    if (column && !FindName(own, name)) found.push_back(*column);
  }
  if (found.size() == 1) return found[0];
  if (marker) {
    return Fail(ErrorKind::kUsage,
                "change_column is '{}'; it must be a column of the data, and none of the table",
                *marker);
  }
  if (!found.empty()) {
    return Fail(ErrorKind::kUsage, "the data has both {} and {}; choose one with change_column",
                kChangeTypeColumn, kWeightColumn);
  }
  return Fail(ErrorKind::kUsage,
              "the data needs a column {} or {} that is not the table's own; name another with "
              "change_column, or give the table's whole content with replace=True",
              kChangeTypeColumn, kWeightColumn);
}

}  // namespace

Result<MarkedInput> MarkedInput::Of(const arrow::Schema& data, const Snapshot& table,
                                    const std::optional<std::string>& marker) {
  const Names given = data.field_names();
  const Names own = table.exists() ? table.schema->field_names() : Names();
  MarkedInput input;
  ARROW_ASSIGN_OR_RAISE(input.marker_, FindMarker(given, own, marker));
  const std::string& name = given[input.marker_];
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, DeltaTypeFor(data.field(input.marker_)->type()));
  // Engines give a sum of integers as a decimal.
  const bool whole = arrow::is_integer(type->id()) ||
                     (arrow::is_decimal(type->id()) && As<arrow::DecimalType>(*type).scale() == 0);
  if (!whole && type->id() != arrow::Type::STRING && type->id() != arrow::Type::NA) {
    return Fail(ErrorKind::kUsage, "column '{}' is {}; give it change types or integers", name,
                TypeName(*type));
  }
  Names dropped;
  if (name.ends_with(kChangeTypeColumn)) {
    const std::string prefix = name.substr(0, name.size() - kChangeTypeColumn.size());
    dropped = {prefix + kCommitVersionColumn, prefix + kCommitTimeColumn};
  }
  arrow::FieldVector fields;
  for (int column = 0; column < data.num_fields(); ++column) {
    const bool of_feed = Contains(dropped, given[column]) && !FindName(own, given[column]);
    if (column == input.marker_ || of_feed) continue;
    input.row_columns_.push_back(column);
    fields.push_back(data.field(column));
  }
  if (fields.empty()) return Fail(ErrorKind::kUsage, "the data has no columns besides '{}'", name);
  input.row_schema_ = arrow::schema(std::move(fields));
  return input;
}

Status MarkedInput::AddTo(Netter& netter, const ReaderPtr& data, const Snapshot& planned,
                          Context& context) const {
  std::vector<int64_t> weights;
  const auto next = [&]() -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, data->Next());
    if (!batch) return nullptr;
    ARROW_ASSIGN_OR_RAISE(weights, WeightsOf(batch->column(marker_), batch->column_name(marker_)));
    return batch->SelectColumns(row_columns_);
  };
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr rows, AsTableRows(MakeReader(row_schema_, next), planned));
  return ForEachBatch(*rows, [&](const BatchPtr& batch) {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    context.progress().Advance(batch->num_rows());
    return netter.Add(batch, weights);
  });
}

}  // namespace lakefeed::delta
