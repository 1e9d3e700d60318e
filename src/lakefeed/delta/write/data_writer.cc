#include "lakefeed/delta/write/data_writer.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/log/partition_values.h"
#include "lakefeed/delta/log/tags.h"
#include "lakefeed/delta/write/parquet/file_writer.h"
#include "lakefeed/delta/write/parquet/settings.h"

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
  std::unique_ptr<ParquetWriter> parquet;
  StatsCollector stats;
  int64_t flushed_input_bytes = 0;
  int64_t buffered_input_bytes = 0;

  Status EndRowGroup(bool more_soon) {
    ARROW_RETURN_NOT_OK(parquet->EndRowGroup(more_soon));
    flushed_input_bytes += std::exchange(buffered_input_bytes, 0);
    return output->status();
  }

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

std::vector<Names> ClusteringColumns(const Snapshot& snapshot) {
  const Json domain = ParseJson(snapshot.Domain("delta.clustering").value_or(""));
  std::vector<Names> columns;
  for (const Json& column : Member(domain, "clusteringColumns")) {
    const Names path = column.is_string() ? Names{column.get<std::string>()} : StringsOf(column);
    if (!path.empty()) columns.push_back(path);
  }
  return columns;
}

Names ClusteringNames(const Snapshot& snapshot) {
  Names names;
  for (const Names& path : ClusteringColumns(snapshot)) {
    for (const FieldPtr& field : snapshot.schema->fields()) {
      if (path == Names{PhysicalName(*field, MappingOf(snapshot))}) names.push_back(field->name());
    }
  }
  return names;
}

FileOptions FileOptionsFor(const Snapshot& snapshot, const Budget& budget) {
  FileOptions options{.row_group_bytes = budget.row_group_bytes()};
  const auto target = ParseSize(snapshot.Property("delta.targetFileSize").value_or(""));
  if (target.ok() && *target > 0) options.target_file_bytes = *target;
  options.stats.leading =
      ParseNumber<int>(snapshot.Property("delta.dataSkippingNumIndexedCols").value_or(""))
          .value_or(options.stats.leading);
  if (const auto chosen = snapshot.Property("delta.dataSkippingStatsColumns")) {
    options.stats.leading = 0;
    for (const std::string& name : SplitList(*chosen)) {
      options.stats.named.emplace_back(
          Strip(name.substr(0, name.starts_with('`') ? name.find('`', 1) : name.find('.')), "`"));
    }
  }
  for (const Names& path : ClusteringColumns(snapshot)) {
    options.stats.named.push_back(path.front());
  }
  return options;
}

DataWriter::DataWriter(Transaction& transaction, FileOptions options, FilePlace place)
    : transaction_(transaction), options_(std::move(options)), place_(std::move(place)) {
  if (place_.is_change_file) options_.stats = {.leading = 0};
  // The first row group of a file shows how well its rows compress, so it must not fill it.
  options_.row_group_bytes = std::min(options_.row_group_bytes, options_.target_file_bytes / 2);
}

DataWriter::~DataWriter() {
  if (file_) file_->output->Abandon();
}

DataWriter::DataWriter(DataWriter&&) noexcept = default;

Status DataWriter::Open(const arrow::RecordBatch& first_batch) {
  const std::string folder =
      (place_.is_change_file ? "_change_data/" : "") + PartitionFolder(place_.partition_values);
  const std::string codec(CodecOf(transaction_.planned()));
  ARROW_ASSIGN_OR_RAISE(auto created, transaction_.CreateFile(folder, codec));
  auto& [path, stream] = created;
  auto output = std::make_shared<FirstErrorOutput>(std::move(stream));
  const arrow::Schema& schema = *first_batch.schema();
  ARROW_ASSIGN_OR_RAISE(
      auto parquet, ParquetWriter::Open(first_batch, codec, options_.encode_in_parallel, output));
  file_ =
      std::make_unique<OpenFile>(OpenFile{std::move(path), std::move(output), std::move(parquet),
                                          StatsCollector(schema, options_.stats)});
  return Status::OK();
}

Status DataWriter::EndRowGroup() {
  return file_ ? file_->EndRowGroup(/*more_soon=*/false) : Status::OK();
}

Status DataWriter::Write(const arrow::RecordBatch& batch) {
  if (batch.num_rows() == 0) return Status::OK();
  if (!file_) ARROW_RETURN_NOT_OK(Open(batch));
  if (file_->buffered_input_bytes >= options_.row_group_bytes) {
    ARROW_RETURN_NOT_OK(file_->EndRowGroup(/*more_soon=*/true));
  }
  ARROW_RETURN_NOT_OK(file_->stats.Add(batch));
  ARROW_RETURN_NOT_OK(file_->parquet->Write(batch));
  file_->buffered_input_bytes += BatchBytes(batch);
  return file_->ExpectedBytes() >= options_.target_file_bytes ? End(/*full=*/true) : Status::OK();
}

Status DataWriter::Finish() { return file_ ? End(/*full=*/false) : Status::OK(); }

Status DataWriter::End(bool full) {
  const std::unique_ptr<OpenFile> file = std::move(file_);
  ARROW_ASSIGN_OR_RAISE(const auto footer, file->parquet->Close());
  ARROW_RETURN_NOT_OK(file->output->Close());
  DataFile action{.path = PercentEncode(file->path, "/="),
                  .partition_values = place_.partition_values,
                  .size = file->output->size(),
                  .time_ms = NowMillis(),
                  .stats = file->stats.Finish(*footer),
                  .clustering_provider = options_.clustering_provider};
  const auto is_float = [](const arrow::Field& field) {
    return arrow::is_floating(field.type()->id());
  };
  if (AnyField(transaction_.planned().schema->fields(), is_float))
    action.tags = {{kBoundsCoverNanTag, "true"}};
  if (full && options_.on_full_file) options_.on_full_file(action);
  if (options_.on_file) options_.on_file(action);
  if (place_.is_change_file) {
    transaction_.AddChangeFile(std::move(action));
  } else {
    transaction_.Add(std::move(action));
  }
  return Status::OK();
}

}  // namespace lakefeed::delta
