#include "lakefeed/delta/write/parquet/file_writer.h"

#include <algorithm>
#include <deque>
#include <utility>

#include <arrow/util/byte_size.h>
#include <arrow/util/parallel.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_writer.h>

#include "lakefeed/delta/write/parquet/chunk_encoder.h"
#include "lakefeed/delta/write/parquet/settings.h"

namespace lakefeed::delta {
namespace {

class NestedWriter final : public ParquetWriter {
 public:
  explicit NestedWriter(std::unique_ptr<parquet::arrow::FileWriter> writer)
      : writer_(std::move(writer)) {}

  Status Write(const arrow::RecordBatch& batch) override {
    return writer_->WriteRecordBatch(batch);
  }

  Status EndRowGroup(bool /*more_soon*/) override { return writer_->NewBufferedRowGroup(); }

  Result<std::shared_ptr<parquet::FileMetaData>> Close() override {
    ARROW_RETURN_NOT_OK(writer_->Close());
    return writer_->metadata();
  }

 private:
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
};

// Begun last, the largest column would keep one thread busy while the others wait.
std::vector<int> LargestFirst(const arrow::RecordBatch& batch) {
  std::vector<int> columns;
  std::vector<int64_t> bytes;
  for (int i = 0; i < batch.num_columns(); ++i) {
    columns.push_back(i);
    bytes.push_back(arrow::util::ReferencedBufferSize(*batch.column_data(i)).ValueOr(0));
  }
  std::ranges::sort(columns, std::greater(), [&](int column) { return bytes[column]; });
  return columns;
}

class FlatWriter final : public ParquetWriter {
 public:
  FlatWriter(std::shared_ptr<parquet::SchemaDescriptor> columns,
             std::shared_ptr<parquet::WriterProperties> settings, bool in_parallel,
             std::shared_ptr<arrow::io::OutputStream> out)
      : columns_(std::move(columns)),
        settings_(std::move(settings)),
        footer_(parquet::FileMetaDataBuilder::Make(columns_.get(), settings_)),
        in_parallel_(in_parallel),
        out_(std::move(out)) {}

  Status Write(const arrow::RecordBatch& batch) override {
    for (int i = static_cast<int>(chunks_.size()); i < batch.num_columns(); ++i) {
      const parquet::ColumnDescriptor& column = *columns_->Column(i);
      chunks_.emplace_back(ValueEncoder::Make(*batch.schema()->field(i)->type(), column), column,
                           *settings_);
    }
    if (order_.empty()) order_ = LargestFirst(batch);
    rows_ += batch.num_rows();
    return ForEachColumn([&](int i) { return chunks_[i].Append(*batch.column_data(i)); });
  }

  Status EndRowGroup(bool more_soon) override {
    if (rows_ == 0) return Status::OK();
    ARROW_RETURN_NOT_OK(ForEachColumn([&](int i) { return chunks_[i].EndPage(); }));
    parquet::RowGroupMetaDataBuilder& group = *footer_->AppendRowGroup();
    int64_t raw_bytes = 0;
    for (ChunkEncoder& chunk : chunks_) {
      ARROW_ASSIGN_OR_RAISE(const int64_t bytes, CatchExceptions([&] {
                              return chunk.Write(out_, *group.NextColumnChunk());
                            }));
      raw_bytes += bytes;
    }
    group.set_num_rows(std::exchange(rows_, 0));
    group.Finish(raw_bytes);
    if (!more_soon) chunks_.clear();
    return Status::OK();
  }

  Result<std::shared_ptr<parquet::FileMetaData>> Close() override {
    ARROW_RETURN_NOT_OK(EndRowGroup(/*more_soon=*/false));
    std::shared_ptr<parquet::FileMetaData> footer = footer_->Finish();
    parquet::WriteFileMetaData(*footer, out_.get());
    return footer;
  }

 private:
  template <typename Body>
  Status ForEachColumn(const Body& body) const {
    return arrow::internal::OptionalParallelFor(
        in_parallel_, static_cast<int>(chunks_.size()),
        [&](int task) { return CatchExceptions([&] { return body(order_[task]); }); });
  }

  std::shared_ptr<parquet::SchemaDescriptor> columns_;
  std::shared_ptr<parquet::WriterProperties> settings_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  bool in_parallel_;
  std::shared_ptr<arrow::io::OutputStream> out_;
  std::deque<ChunkEncoder> chunks_;
  std::vector<int> order_;
  int64_t rows_ = 0;
};

bool IsFlat(const arrow::Schema& schema, const parquet::SchemaDescriptor& columns) {
  for (int i = 0; i < schema.num_fields(); ++i) {
    if (!ValueEncoder::Make(*schema.field(i)->type(), *columns.Column(i))) return false;
  }
  return true;
}

}  // namespace

Result<std::unique_ptr<ParquetWriter>> ParquetWriter::Open(
    const arrow::RecordBatch& sample, const std::string& codec, bool in_parallel,
    std::shared_ptr<arrow::io::OutputStream> out) {
  const arrow::Schema& schema = *sample.schema();
  auto settings = ParquetSettingsFor(sample, codec);
  std::shared_ptr<parquet::SchemaDescriptor> columns;
  ARROW_RETURN_NOT_OK(parquet::arrow::ToParquetSchema(&schema, *settings, &columns));
  if (IsFlat(schema, *columns)) {
    ARROW_RETURN_NOT_OK(out->Write("PAR1"));
    return std::make_unique<FlatWriter>(std::move(columns), std::move(settings), in_parallel,
                                        std::move(out));
  }
  const auto threading =
      parquet::ArrowWriterProperties::Builder().set_use_threads(in_parallel)->build();
  ARROW_ASSIGN_OR_RAISE(auto writer,
                        parquet::arrow::FileWriter::Open(schema, arrow::default_memory_pool(),
                                                         std::move(out), settings, threading));
  return std::make_unique<NestedWriter>(std::move(writer));
}

}  // namespace lakefeed::delta
