#include "lakefeed/db/whole_scan.h"

#include <utility>

namespace lakefeed::db {

Result<ScanRequest> RequestAll(Source& source, int64_t batch_bytes) {
  ScanRequest request{.batch_bytes = batch_bytes};
  std::vector<int> open;
  for (const Column& column : source.relation().columns) {
    const auto index = static_cast<int>(request.columns.size());
    request.columns.push_back({index, column.type});
    if (column.type_follows_data) open.push_back(index);
  }
  if (open.empty()) return request;
  ARROW_ASSIGN_OR_RAISE(const auto types, source.InferTypes(open, ""));
  for (size_t i = 0; i < open.size(); ++i) request.columns[open[i]].type = types[i];
  return request;
}

SchemaPtr NamedSchema(const Relation& relation, const ScanRequest& request) {
  arrow::FieldVector fields;
  for (const auto& [column, type] : request.columns)
    fields.push_back(arrow::field(relation.columns[column].name, type));
  return arrow::schema(std::move(fields));
}

}  // namespace lakefeed::db
