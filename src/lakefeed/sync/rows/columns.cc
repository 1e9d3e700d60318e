#include "lakefeed/sync/rows/columns.h"

#include <algorithm>
#include <cmath>

#include "lakefeed/delta/log/schema.h"

namespace lakefeed::sync {

Result<int> FindColumn(const db::Relation& relation, const TableSpec& spec, const std::string& name,
                       std::string_view key) {
  Names own;
  Names renamed;
  for (const db::Column& column : relation.columns) {
    own.push_back(column.name);
    renamed.push_back(ValueFor(spec.load.shape.renames, column.name));
  }
  if (const auto index = FindName(own, name)) return *index;
  if (const auto index = FindName(renamed, name)) return *index;
  return Fail(ErrorKind::kUsage, "{} names '{}', but the columns are {}", key, name, Join(own));
}

std::string ValueFor(const StringMap& map, const std::string& name) {
  Names keys;
  for (const auto& entry : map) keys.push_back(entry.first);
  const auto index = FindName(keys, name);
  return index ? map.at(keys[*index]) : "";
}

Status ChooseScanColumns(db::Source& source, const TableSpec& spec, const std::vector<int>& columns,
                         const std::vector<int>& as_text, db::ScanRequest& request) {
  std::vector<int> open;
  request.columns.clear();
  for (const int index : columns) {
    const db::Column& column = source.relation().columns[index];
    const TypePtr asked =
        delta::ParseTypeName(ValueFor(spec.load.shape.types, column.name)).ValueOr(nullptr);
    TypePtr type = Contains(as_text, index) ? arrow::utf8() : nullptr;
    if (asked && source.CanReadAs(index, *asked)) type = asked;
    if (!type && column.type_follows_data) open.push_back(index);
    request.columns.push_back({index, type ? type : column.type});
  }
  if (open.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto types, source.InferTypes(open, request.filter));
  for (size_t i = 0; i < open.size(); ++i)
    std::ranges::find(request.columns, open[i], &db::ScanColumn::column)->type = types[i];
  return Status::OK();
}

Result<db::ScanRequest> RequestFor(db::Source& source, const TableSpec& spec,
                                   const std::string& filter, const Budget& budget) {
  db::ScanRequest request{.filter = filter,
                          .batch_bytes = budget.batch_bytes(),
                          .batch_rows = spec.batch_rows.value_or(kMaxBatchRows)};
  if (spec.batch_share) {
    ARROW_ASSIGN_OR_RAISE(const int64_t rows, source.Count(filter));
    request.batch_rows = std::max<int64_t>(
        1, std::llround(std::ceil(*spec.batch_share * static_cast<double>(rows))));
  }
  // A batch of the size that was asked for may be larger than we would choose.
  if (spec.batch_rows || spec.batch_share) request.batch_bytes = budget.spill_bytes() / 2;
  for (const auto& [name, descending] : spec.order_by) {
    ARROW_ASSIGN_OR_RAISE(const int column, FindColumn(source.relation(), spec, name, "order_by"));
    request.order.push_back({column, descending});
  }
  return request;
}

Status MisfitError(const db::Column& column, const std::string& what) {
  return Fail(ErrorKind::kData,
              "column '{0}' has {1}, which does not fit its type; add types: {{{0}: {2}}} to keep "
              "it, or on_misfit: null to write NULL instead",
              column.name, what, what == "a blob" ? "binary" : "string");
}

}  // namespace lakefeed::sync
