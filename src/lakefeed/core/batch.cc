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
  int64_t kept = 0;
  for (int64_t row = 0; row < batch->num_rows(); ++row) {
    const bool wanted = keep(row);
    mask.UnsafeAppend(wanted);
    kept += wanted ? 1 : 0;
  }
  if (kept == batch->num_rows() || kept == 0) return batch->Slice(0, kept);
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr filter, mask.Finish());
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum rows, arrow::compute::Filter(batch, filter));
  return rows.record_batch();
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
