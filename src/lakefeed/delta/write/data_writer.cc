#include "lakefeed/delta/write/data_writer.h"

#include <algorithm>
#include <utility>

#include <parquet/arrow/writer.h>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/write/parquet_settings.h"

namespace lakefeed::delta {
namespace {

/// Parquet's writer wraps I/O errors in its own words, and writes on after one. This keeps the
/// first error for the caller and discards everything later.
class FirstErrorOutput : public arrow::io::OutputStream {
 public:
  explicit FirstErrorOutput(std::shared_ptr<arrow::io::OutputStream> out) : out_(std::move(out)) {}

  const Status& status() const { return status_; }
  int64_t size() const { return size_; }
  void Abandon() { status_ &= Status::Cancelled("abandoned"); }

  bool closed() const override { return out_->closed(); }
  Result<int64_t> Tell() const override { return size_; }
  Status Close() override { return status_.ok() ? out_->Close() : status_; }

  using arrow::io::OutputStream::Write;
  Status Write(const void* data, int64_t size) override {
    if (status_.ok()) status_ = out_->Write(data, size);
    size_ += size;
    return Status::OK();
  }

 private:
  std::shared_ptr<arrow::io::OutputStream> out_;
  Status status_;
  int64_t size_ = 0;
};

}  // namespace

struct DataWriter::OpenFile {
  std::string path;
  std::shared_ptr<FirstErrorOutput> output;
  std::unique_ptr<parquet::arrow::FileWriter> parquet;
  StatsCollector stats;
  int64_t flushed_input_bytes = 0;
  int64_t buffered_input_bytes = 0;

  double Compression() const {
    return flushed_input_bytes == 0
               ? 1
               : static_cast<double>(output->size()) / static_cast<double>(flushed_input_bytes);
  }

  int64_t ExpectedBytes() const {
    return output->size() +
           static_cast<int64_t>(static_cast<double>(buffered_input_bytes) * Compression());
  }
};

FileOptions FileOptionsFor(const Snapshot& snapshot, const Budget& budget) {
  FileOptions options{.row_group_bytes = budget.row_group_bytes()};
  const auto target = ParseSize(snapshot.Property("delta.targetFileSize").value_or(""));
  if (target.ok() && *target > 0) options.target_file_bytes = *target;
  options.stats.leading =
      ParseNumber<int>(snapshot.Property("delta.dataSkippingNumIndexedCols").value_or(""))
          .value_or(options.stats.leading);
  return options;
}

DataWriter::DataWriter(Transaction& transaction, FileOptions options)
    : transaction_(transaction), options_(std::move(options)) {
  // The first row group of a file shows how well its rows compress, so it must not fill it.
  options_.row_group_bytes = std::min(options_.row_group_bytes, options_.target_file_bytes / 2);
}

DataWriter::~DataWriter() {
  if (file_) file_->output->Abandon();
}

DataWriter::DataWriter(DataWriter&&) noexcept = default;

Status DataWriter::Open(const arrow::RecordBatch& first_batch) {
  std::string path = transaction_.NewFileName();
  ARROW_ASSIGN_OR_RAISE(auto stream,
                        transaction_.base().storage()->Create(path, storage::Durability::kDurable));
  auto output = std::make_shared<FirstErrorOutput>(std::move(stream));
  const arrow::Schema& schema = *first_batch.schema();
  ARROW_ASSIGN_OR_RAISE(
      auto parquet, parquet::arrow::FileWriter::Open(schema, arrow::default_memory_pool(), output,
                                                     ParquetSettingsFor(first_batch)));
  file_ =
      std::make_unique<OpenFile>(OpenFile{std::move(path), std::move(output), std::move(parquet),
                                          StatsCollector(schema, options_.stats)});
  return Status::OK();
}

Status DataWriter::EndRowGroup() {
  ARROW_RETURN_NOT_OK(file_->parquet->NewBufferedRowGroup());
  file_->flushed_input_bytes += std::exchange(file_->buffered_input_bytes, 0);
  return file_->output->status();
}

Status DataWriter::Write(const arrow::RecordBatch& batch) {
  if (batch.num_rows() == 0) return Status::OK();
  if (!file_) ARROW_RETURN_NOT_OK(Open(batch));
  if (file_->buffered_input_bytes >= options_.row_group_bytes) ARROW_RETURN_NOT_OK(EndRowGroup());
  ARROW_RETURN_NOT_OK(file_->stats.Add(batch));
  ARROW_RETURN_NOT_OK(file_->parquet->WriteRecordBatch(batch));
  file_->buffered_input_bytes += BatchBytes(batch);
  return file_->ExpectedBytes() >= options_.target_file_bytes ? Finish() : Status::OK();
}

Status DataWriter::Finish() {
  if (!file_) return Status::OK();
  const std::unique_ptr<OpenFile> file = std::move(file_);
  ARROW_RETURN_NOT_OK(file->parquet->Close());
  ARROW_RETURN_NOT_OK(file->output->Close());
  transaction_.Add({.path = file->path,
                    .size = file->output->size(),
                    .time_ms = NowMillis(),
                    .stats = file->stats.Finish(*file->parquet->metadata())});
  return Status::OK();
}

}  // namespace lakefeed::delta
