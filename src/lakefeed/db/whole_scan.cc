#include "lakefeed/db/whole_scan.h"

#include <utility>

namespace lakefeed::db {
namespace {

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

}  // namespace

SchemaPtr NamedSchema(const Relation& relation, const ScanRequest& request) {
  arrow::FieldVector fields;
  for (const auto& [column, type] : request.columns)
    fields.push_back(arrow::field(relation.columns[column].name, type));
  return arrow::schema(std::move(fields));
}

Result<ReaderPtr> ReadAll(Source& source, const Budget& budget, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const ScanRequest request, RequestAll(source, budget.batch_bytes()));
  const SchemaPtr schema = NamedSchema(source.relation(), request);
  ARROW_ASSIGN_OR_RAISE(RowStreams streams, source.Scan(request));
  std::shared_ptr<RowStream> stream = std::move(streams.front());
  return MakeReader(
      schema,
      [schema, stream = std::move(stream), &source, &context,
       rows = int64_t{0}]() mutable -> Result<BatchPtr> {
        if (!stream) return nullptr;
        ARROW_ASSIGN_OR_RAISE(const SourceBatch batch, stream->Next(context.cancellation()));
        if (!batch.rows) {
          stream = nullptr;
          ARROW_RETURN_NOT_OK(source.ConfirmSnapshot());
          return nullptr;
        }
        if (!batch.misfits.empty()) {
          const Misfit& misfit = batch.misfits[0];
          return Fail(ErrorKind::kData, "column '{}' has {} in row {}; cast it to text in a query",
                      schema->field(misfit.column)->name(), misfit.what,
                      WithCommas(rows + misfit.row + 1));
        }
        rows += batch.rows->num_rows();
        return arrow::RecordBatch::Make(schema, batch.rows->num_rows(), batch.rows->columns());
      });
}

}  // namespace lakefeed::db
