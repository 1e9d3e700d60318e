#include "lakefeed/db/batch_builder.h"

#include <algorithm>
#include <utility>

#include "lakefeed/db/bytes_builder.h"

namespace lakefeed::db {

Result<BatchBuilder> BatchBuilder::Make(const ScanRequest& request) {
  BatchBuilder builder;
  arrow::FieldVector fields;
  for (const ScanColumn& column : request.columns) {
    fields.push_back(arrow::field(std::to_string(fields.size()), column.type));
    if (arrow::is_binary_like(column.type->id())) {
      builder.columns_.push_back(std::make_unique<BytesBuilder>(column.type));
    } else {
      ARROW_ASSIGN_OR_RAISE(builder.columns_.emplace_back(), arrow::MakeBuilder(column.type));
    }
  }
  builder.schema_ = arrow::schema(std::move(fields));
  builder.batch_bytes_ = request.batch_bytes;
  builder.batch_rows_ = request.batch_rows;
  return builder;
}

Status BatchBuilder::AppendMisfit(size_t index, std::string what) {
  misfits_.push_back({static_cast<int>(index), rows_, std::move(what)});
  return columns_[index]->AppendNull();
}

Result<SourceBatch> BatchBuilder::Finish() {
  if (rows_ == 0) return SourceBatch();
  const bool more_expected = full();
  arrow::ArrayVector arrays;
  for (const auto& column : columns_) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr array, column->Finish());
    arrays.push_back(array);
    if (!more_expected) continue;
    // The next batch will be much like this one, so room for it spares the copies of growing.
    ARROW_RETURN_NOT_OK(column->Reserve(std::min(rows_ + (rows_ / 8), kMaxBatchRows)));
    if (arrow::is_binary_like(array->type_id())) {
      const int64_t bytes = As<arrow::BinaryArray>(*array).total_values_length();
      ARROW_RETURN_NOT_OK(static_cast<arrow::BinaryBuilder&>(*column).ReserveData(
          std::min(bytes + (bytes / 8), batch_bytes_)));
    }
  }
  bytes_ = 0;
  return SourceBatch{arrow::RecordBatch::Make(schema_, std::exchange(rows_, 0), std::move(arrays)),
                     std::exchange(misfits_, {})};
}

}  // namespace lakefeed::db
