#include "lakefeed/delta/scan/file_reader.h"

#include <algorithm>
#include <utility>

#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/size_statistics.h>

#include "lakefeed/core/convert.h"

namespace lakefeed::delta {
namespace {

constexpr int64_t kReadBufferBytes = 64 * kKiB;

Status AboutFile(const Table& table, const DataFile& file, const Status& status) {
  if (status.ok() || IsKind(status, ErrorKind::kNotFound)) return status;
  return About(fmt::format("the data file {}/{} is damaged", table.location(), file.DecodedPath()),
               status);
}

Result<std::unique_ptr<parquet::arrow::FileReader>> OpenParquet(const Table& table,
                                                                const DataFile& file) {
  ARROW_ASSIGN_OR_RAISE(const auto input, table.storage()->Open(file.DecodedPath()));
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_buffer_size(kReadBufferBytes);
  properties.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties arrow_properties;
  arrow_properties.set_pre_buffer(false);
  arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  parquet::arrow::FileReaderBuilder builder;
  ARROW_RETURN_NOT_OK(AboutFile(table, file, builder.Open(input, properties)));
  return builder.properties(arrow_properties)->Build();
}

std::optional<int64_t> RowsInLog(const DataFile& file) {
  const auto rows = IntMember(ParseJson(file.stats), "numRecords");
  return rows >= 0 ? rows : std::nullopt;
}

void AddLeaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) AddLeaves(child, leaves);
}

/// Reads one row group at a time, in batches sized for that group's rows.
class FileBatches {
 public:
  FileBatches(std::unique_ptr<parquet::arrow::FileReader> file, SchemaPtr fields,
              int64_t batch_bytes)
      : file_(std::move(file)), fields_(std::move(fields)), batch_bytes_(batch_bytes) {
    for (const auto& stored : file_->manifest().schema_fields) {
      if (fields_->GetFieldByName(stored.field->name())) AddLeaves(stored, leaves_);
    }
  }

  Result<BatchPtr> Next() {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, group_ ? group_->Next() : BatchPtr());
      if (batch) return Conform(*batch);
      if (next_group_ == file_->num_row_groups()) return nullptr;
      file_->set_batch_size(BatchRows(next_group_));
      ARROW_ASSIGN_OR_RAISE(group_, file_->GetRecordBatchReader({next_group_++}, leaves_));
    }
  }

 private:
  int64_t BatchRows(int group_index) const {
    const auto group = file_->parquet_reader()->metadata()->RowGroup(group_index);
    int64_t bytes = 1;
    for (const int leaf : leaves_) {
      const auto chunk = group->ColumnChunk(leaf);
      const auto sizes = chunk->size_statistics();
      bytes += std::max(chunk->total_uncompressed_size(),
                        sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0);
    }
    const int64_t row_bytes = 1 + (bytes / std::max<int64_t>(1, group->num_rows()));
    return std::clamp<int64_t>(batch_bytes_ / row_bytes, 1, kMaxBatchRows);
  }

  Result<BatchPtr> Conform(const arrow::RecordBatch& batch) const {
    arrow::ArrayVector columns;
    for (const auto& field : fields_->fields()) {
      const ArrayPtr stored = batch.GetColumnByName(field->name());
      if (!stored) {
        ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                              arrow::MakeArrayOfNull(field->type(), batch.num_rows()));
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(const Converted converted, Convert(stored, field->type()));
      if (!converted.misfit_rows.empty() || converted.rounded > 0) {
        return Fail(ErrorKind::kFailed, "column '{}' does not have the table's type",
                    field->name());
      }
      columns.push_back(converted.values);
    }
    return arrow::RecordBatch::Make(fields_, batch.num_rows(), std::move(columns));
  }

  std::unique_ptr<parquet::arrow::FileReader> file_;
  SchemaPtr fields_;
  int64_t batch_bytes_;
  std::vector<int> leaves_;
  int next_group_ = 0;
  std::unique_ptr<arrow::RecordBatchReader> group_;
};

}  // namespace

Result<ReaderPtr> ReadFile(const Table& table, const DataFile& file, const SchemaPtr& fields,
                           const Budget& budget) {
  ARROW_ASSIGN_OR_RAISE(auto parquet, OpenParquet(table, file));
  const int64_t rows = parquet->parquet_reader()->metadata()->num_rows();
  if (RowsInLog(file).value_or(rows) != rows) {
    return AboutFile(table, file, Fail(ErrorKind::kFailed, "the log has another row count for it"));
  }
  auto batches = std::make_shared<FileBatches>(std::move(parquet), fields, budget.batch_bytes());
  return MakeReader(fields, [batches, table, file]() -> Result<BatchPtr> {
    auto batch = CatchExceptions([&] { return batches->Next(); });
    ARROW_RETURN_NOT_OK(AboutFile(table, file, batch.status()));
    return batch;
  });
}

Result<int64_t> CountRows(const Table& table, const DataFile& file) {
  if (const auto rows = RowsInLog(file)) return *rows;
  ARROW_ASSIGN_OR_RAISE(const auto parquet, OpenParquet(table, file));
  return parquet->parquet_reader()->metadata()->num_rows();
}

Result<SchemaPtr> SelectFields(const SchemaPtr& schema, const Names& names) {
  const Names known = schema->field_names();
  arrow::FieldVector fields;
  for (const std::string& name : names) {
    const auto index = FindName(known, name);
    if (!index) {
      return Fail(ErrorKind::kUsage, "there is no column '{}'; the columns are {}", name,
                  Join(known));
    }
    if (!Contains(fields, schema->field(*index))) fields.push_back(schema->field(*index));
  }
  return arrow::schema(std::move(fields));
}

}  // namespace lakefeed::delta
