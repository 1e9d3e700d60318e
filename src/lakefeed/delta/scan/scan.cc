#include "lakefeed/delta/scan/scan.h"

#include <algorithm>
#include <utility>

#include "lakefeed/delta/scan/row_groups.h"

namespace lakefeed::delta {

Projection::Projection(const SchemaPtr& all, const SchemaPtr& wanted, const Filter& filter) {
  arrow::FieldVector fields = wanted->fields();
  for (int column = 0; column < all->num_fields(); ++column) {
    const auto found = std::ranges::find(fields, all->field(column));
    const bool present = found != fields.end();
    const bool needed = filter && Contains(filter->inputs(), column);
    sources_.push_back(present || needed ? static_cast<int>(found - fields.begin()) : -1);
    if (needed && !present) fields.push_back(all->field(column));
  }
  fields_ = arrow::schema(std::move(fields));
}

arrow::ArrayVector Projection::Spread(const arrow::RecordBatch& batch) const {
  arrow::ArrayVector columns;
  for (const int source : sources_) columns.push_back(source < 0 ? nullptr : batch.column(source));
  return columns;
}

ReaderPtr Filtered(ReaderPtr rows, const Projection& projection, const expr::Expression& filter,
                   const SchemaPtr& fields) {
  return MakeReader(
      fields, [rows = std::move(rows), projection, filter, fields]() -> Result<BatchPtr> {
        ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows->Next());
        if (!batch) return nullptr;
        ARROW_ASSIGN_OR_RAISE(const ArrayPtr passes,
                              filter.Evaluate(projection.Spread(*batch), batch->num_rows()));
        arrow::ArrayVector columns = batch->columns();
        columns.resize(fields->num_fields());
        return KeepRowsWhere(
            arrow::RecordBatch::Make(fields, batch->num_rows(), std::move(columns)), *passes);
      });
}

ReaderPtr ScanFiles(const Table& table, std::vector<DataFile> files, const SchemaPtr& fields,
                    const Filter& filter, const Budget& budget) {
  const Projection projection(table.schema(), fields, filter);
  const size_t count = files.size();
  const auto open =
      [=, files = std::make_shared<const std::vector<DataFile>>(std::move(files))](size_t index) {
        return RowGroupsOf(table, (*files)[index], projection.fields(), budget, filter);
      };
  auto next_stream =
      [=, groups = GroupsInTurn(count, open, table.storage()->is_remote())]() -> Result<ReaderPtr> {
    ARROW_ASSIGN_OR_RAISE(ReaderPtr group, groups());
    return group && filter ? Filtered(std::move(group), projection, *filter, fields) : group;
  };
  return ReadInOrder(fields, std::move(next_stream), budget.workers(),
                     2 * budget.shared_table_bytes());
}

ReaderPtr Scan(const Table& table, const SchemaPtr& fields, const Filter& filter,
               const Budget& budget) {
  return ScanFiles(table, FilesThatMayMatch(table.snapshot(), filter), fields, filter, budget);
}

}  // namespace lakefeed::delta
