#include "lakefeed/core/batch.h"

#include <utility>

#include <arrow/compute/api_vector.h>
#include <arrow/util/byte_size.h>

namespace lakefeed {
namespace {

class FunctionReader : public arrow::RecordBatchReader {
 public:
  FunctionReader(SchemaPtr schema, std::function<Result<BatchPtr>()> next)
      : schema_(std::move(schema)), next_(std::move(next)) {}

  SchemaPtr schema() const override { return schema_; }
  Status ReadNext(BatchPtr* batch) override { return CatchExceptions(next_).Value(batch); }

 private:
  SchemaPtr schema_;
  std::function<Result<BatchPtr>()> next_;
};

}  // namespace

TypePtr InstantType() { return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"); }

TypePtr WallClockType() { return arrow::timestamp(arrow::TimeUnit::MICRO); }

TypePtr ListOf(const TypePtr& element) { return arrow::list(arrow::field("element", element)); }

bool IsWallClock(const arrow::DataType& type) {
  return type.id() == arrow::Type::TIMESTAMP && As<arrow::TimestampType>(type).timezone().empty();
}

int64_t BatchBytes(const arrow::RecordBatch& batch) {
  return arrow::util::ReferencedBufferSize(batch).ValueOrElse(
      [&] { return arrow::util::TotalBufferSize(batch); });
}

Result<BatchPtr> KeepRows(const BatchPtr& batch, const std::function<bool(int64_t)>& keep) {
  arrow::BooleanBuilder mask;
  ARROW_RETURN_NOT_OK(mask.Reserve(batch->num_rows()));
  for (int64_t row = 0; row < batch->num_rows(); ++row) mask.UnsafeAppend(keep(row));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr condition, mask.Finish());
  return KeepRowsWhere(batch, *condition);
}

Result<BatchPtr> KeepRowsWhere(const BatchPtr& batch, const arrow::Array& condition) {
  const int64_t kept = As<arrow::BooleanArray>(condition).true_count();
  if (kept == batch->num_rows() || kept == 0 || batch->num_columns() == 0) {
    return batch->Slice(0, kept);
  }
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum rows, arrow::compute::Filter(batch, condition));
  return rows.record_batch();
}

Result<BatchPtr> TakeRows(const BatchPtr& batch, const std::vector<int64_t>& rows) {
  const arrow::Int64Array indexes(std::ssize(rows), arrow::Buffer::Wrap(rows));
  arrow::ArrayVector columns;
  for (const ArrayPtr& column : batch->columns()) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), arrow::compute::Take(*column, indexes));
  }
  return arrow::RecordBatch::Make(batch->schema(), std::ssize(rows), std::move(columns));
}

ReaderPtr InBatchesOf(int64_t max_bytes, ReaderPtr rows) {
  SchemaPtr schema = rows->schema();
  return MakeReader(std::move(schema),
                    [max_bytes, rows = std::move(rows), whole = BatchPtr(), done = int64_t{0},
                     step = int64_t{0}]() mutable -> Result<BatchPtr> {
                      while (!whole || done >= whole->num_rows()) {
                        ARROW_ASSIGN_OR_RAISE(whole, rows->Next());
                        if (!whole) return nullptr;
                        done = 0;
                        step = 1 + (whole->num_rows() / (1 + (BatchBytes(*whole) / max_bytes)));
                      }
                      return whole->Slice(std::exchange(done, done + step), step);
                    });
}

ReaderPtr MakeReader(SchemaPtr schema, std::function<Result<BatchPtr>()> next) {
  return std::make_shared<FunctionReader>(std::move(schema), std::move(next));
}

Status ForEachBatch(arrow::RecordBatchReader& reader,
                    const std::function<Status(const BatchPtr&)>& body) {
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, reader.Next());
    if (!batch) return Status::OK();
    ARROW_RETURN_NOT_OK(body(batch));
  }
}

}  // namespace lakefeed
