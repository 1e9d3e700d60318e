#include "lakefeed/core/parquet_input.h"

#include <algorithm>
#include <deque>
#include <utility>

#include <parquet/file_reader.h>
#include <parquet/size_statistics.h>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/parquet_column.h"
#include "lakefeed/core/parquet_rows.h"
#include "lakefeed/core/remote_input.h"
#include "lakefeed/core/snappy_pages.h"

namespace lakefeed {
namespace {

// Rows differ in size, so a column is cut short only well past the size of a whole batch.
constexpr int64_t kMaxBatchesPerColumn = 4;

// The allocator pads a buffer to align it, which takes one of 128 KiB into its class of 160.
constexpr int64_t kMaxRows = kMaxBatchRows - 64;

parquet::ReaderProperties Properties() {
  parquet::ReaderProperties properties;
  properties.enable_buffered_stream();
  properties.set_buffer_size(16 * kKiB);
  properties.set_page_checksum_verification(true);
  return properties;
}

arrow::io::ReadRange BytesOf(const parquet::ColumnChunkMetaData& chunk) {
  int64_t start = chunk.data_page_offset();
  if (chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0) {
    start = std::min(start, chunk.dictionary_page_offset());
  }
  return {start, chunk.total_compressed_size()};
}

std::shared_ptr<arrow::io::RandomAccessFile> ExpectingChunks(
    const std::shared_ptr<arrow::io::RandomAccessFile>& input, const parquet::FileMetaData& footer,
    int group, const std::vector<int>& leaves) {
  auto* remote = dynamic_cast<RemoteInput*>(input.get());
  if (remote == nullptr) return input;
  const auto chunks = footer.RowGroup(group);
  std::vector<arrow::io::ReadRange> ranges;
  ranges.reserve(leaves.size());
  for (const int leaf : leaves) ranges.push_back(BytesOf(*chunks->ColumnChunk(leaf)));
  return remote->Expecting(std::move(ranges));
}

/// Leaves out the first pages, as far as `unwanted` rows cover them, and counts it down.
std::unique_ptr<parquet::PageReader> Skipping(std::unique_ptr<parquet::PageReader> pages,
                                              int64_t& unwanted) {
  if (unwanted == 0) return pages;
  pages->set_data_page_filter(
      [&unwanted, leading = true](const parquet::DataPageStats& page) mutable {
        leading = leading && page.num_values >= 0 && page.num_values <= unwanted;
        if (leading) unwanted -= page.num_values;
        return leading;
      });
  return pages;
}

// Parquet's own reader is left with the other codecs, and with the faults of old writers.
std::unique_ptr<parquet::PageReader> OpenPages(
    const std::shared_ptr<arrow::io::RandomAccessFile>& input, const parquet::FileMetaData& footer,
    parquet::RowGroupReader& group, int leaf, int64_t& unwanted) {
  using Version = parquet::ApplicationVersion;
  const auto chunk = group.metadata()->ColumnChunk(leaf);
  const auto [start, size] = BytesOf(*chunk);
  if (chunk->compression() != arrow::Compression::SNAPPY || chunk->crypto_metadata() ||
      footer.writer_version().VersionLt(Version::PARQUET_816_FIXED_VERSION()) ||
      footer.writer_version().VersionLt(Version::PARQUET_CPP_10353_FIXED_VERSION()) || start < 0 ||
      size < 0 || size > input->GetSize().ValueOr(0) - start) {
    return Skipping(group.GetColumnPageReader(leaf), unwanted);
  }
  parquet::ReaderProperties properties = Properties();
  return UncompressPages(
      Skipping(parquet::PageReader::Open(properties.GetStream(input, start, size),
                                         chunk->num_values(), arrow::Compression::UNCOMPRESSED,
                                         properties, *footer.schema()->Column(leaf)),
               unwanted));
}

// A dictionary hides how large repeated values are, unless the writer recorded their size.
int64_t RowsPerBatch(const parquet::RowGroupMetaData& group, const std::vector<int>& leaves,
                     int64_t batch_bytes) {
  int64_t bytes = 0;
  for (const int leaf : leaves) {
    const auto chunk = group.ColumnChunk(leaf);
    const auto sizes = chunk->size_statistics();
    bytes += std::max(chunk->total_uncompressed_size(),
                      sizes ? sizes->unencoded_byte_array_data_bytes.value_or(0) : 0);
  }
  const int64_t row_bytes =
      1 + std::max<int64_t>(0, bytes / std::max<int64_t>(1, group.num_rows()));
  return std::clamp<int64_t>(batch_bytes / row_bytes, 1, kMaxRows);
}

/// Lines up the flat columns with the others, which Arrow reads. Any of them may give fewer rows
/// than a batch has, so each keeps what has not been passed on yet.
class RowGroupRows {
 public:
  explicit RowGroupRows(std::unique_ptr<parquet::arrow::FileReader> file)
      : file_(std::move(file)) {}

  Status Open(const std::shared_ptr<arrow::io::RandomAccessFile>& input, int group,
              const std::vector<int>& leaves, RowRange range, int64_t batch_bytes) {
    const parquet::FileMetaData& footer = *file_->parquet_reader()->metadata();
    const auto stored = file_->parquet_reader()->RowGroup(group);
    done_ = others_unwanted_ = range.begin;
    rows_ = range.end;
    batch_rows_ = RowsPerBatch(*stored->metadata(), leaves, batch_bytes);
    arrow::FieldVector fields;
    std::vector<int> other_leaves;
    for (const auto& field : file_->manifest().schema_fields) {
      std::vector<int> own = LeavesOf(field);
      std::erase_if(own, [&](int leaf) { return !std::ranges::binary_search(leaves, leaf); });
      if (own.empty()) continue;
      int64_t& unwanted = unwanted_.emplace_back(range.begin);
      const auto pages = [&] { return OpenPages(input, footer, *stored, own[0], unwanted); };
      flat_.push_back(field.is_leaf()
                          ? FlatColumn::Open(*footer.schema()->Column(own[0]), field.field->type(),
                                             pages, kMaxBatchesPerColumn * batch_bytes)
                          : nullptr);
      if (!flat_.back()) {
        other_places_.push_back(fields.size());
        other_leaves.insert(other_leaves.end(), own.begin(), own.end());
      }
      fields.push_back(field.field);
    }
    if (!other_leaves.empty()) {
      file_->set_batch_size(batch_rows_);
      ARROW_ASSIGN_OR_RAISE(others_, file_->GetRecordBatchReader({group}, other_leaves));
      ARROW_RETURN_NOT_OK(Place(others_->schema()->fields(), fields));
    }
    held_.resize(fields.size());
    schema_ = arrow::schema(std::move(fields));
    return Status::OK();
  }

  const SchemaPtr& schema() const { return schema_; }

  Result<BatchPtr> Next() {
    if (done_ == rows_) return nullptr;
    const int64_t wanted = std::min(batch_rows_ - (done_ % batch_rows_), rows_ - done_);
    if (wanted < 0) return WrongCount();
    int64_t rows = wanted;
    for (size_t i = 0; i < held_.size(); ++i) {
      while (!held_[i]) ARROW_RETURN_NOT_OK(flat_[i] ? ReadFlat(i, wanted) : ReadOthers());
      rows = std::min(rows, held_[i]->length());
    }
    arrow::ArrayVector columns;
    for (ArrayPtr& values : held_) {
      const bool whole = values->length() == rows;
      columns.push_back(whole ? values : values->Slice(0, rows));
      values = whole ? nullptr : values->Slice(rows);
    }
    done_ += rows;
    return arrow::RecordBatch::Make(schema_, rows, std::move(columns));
  }

 private:
  static Status WrongCount() {
    return Fail(ErrorKind::kFailed, "a row group does not have the number of rows recorded for it");
  }

  template <typename T>
  Status Place(const std::vector<T>& others, std::vector<T>& all) const {
    if (others.size() != other_places_.size()) {
      return Fail(ErrorKind::kFailed, "its columns do not match its schema");
    }
    for (size_t i = 0; i < others.size(); ++i) all[other_places_[i]] = others[i];
    return Status::OK();
  }

  // These two hold nothing if all that they read comes before the range.
  Status ReadFlat(size_t column, int64_t rows) {
    int64_t& unwanted = unwanted_[column];
    if (unwanted == 0) return flat_[column]->Read(rows).Value(&held_[column]);
    // The first read skips pages, so how many rows are left is known only after it.
    const int64_t safe = unwanted == done_ ? 1 : std::min(unwanted, batch_rows_);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, flat_[column]->Read(safe));
    if (unwanted == 0) held_[column] = values;
    if (unwanted > 0) unwanted -= values->length();
    return Status::OK();
  }

  Status ReadOthers() {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, others_->Next());
    if (!batch || batch->num_rows() == 0 || !batch->Validate().ok()) return WrongCount();
    const int64_t dropped = std::min(others_unwanted_, batch->num_rows());
    others_unwanted_ -= dropped;
    if (dropped == batch->num_rows()) return Status::OK();
    return Place((dropped == 0 ? batch : batch->Slice(dropped))->columns(), held_);
  }

  std::unique_ptr<parquet::arrow::FileReader> file_;  ///< First, since the readers point into it.
  std::deque<int64_t> unwanted_;  ///< The rows of each flat column to pass before the range.
  int64_t others_unwanted_ = 0;
  std::vector<std::unique_ptr<FlatColumn>> flat_;  ///< Null where `others_` has the column.
  std::unique_ptr<arrow::RecordBatchReader> others_;
  std::vector<size_t> other_places_;
  SchemaPtr schema_;
  arrow::ArrayVector held_;
  int64_t rows_ = 0;
  int64_t batch_rows_ = 1;
  int64_t done_ = 0;
};

}  // namespace

Result<std::unique_ptr<parquet::arrow::FileReader>> OpenParquet(
    const std::shared_ptr<arrow::io::RandomAccessFile>& input,
    const std::shared_ptr<parquet::FileMetaData>& footer) {
  parquet::ArrowReaderProperties arrow_properties;
  arrow_properties.set_pre_buffer(false);
  arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  parquet::arrow::FileReaderBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Open(input, Properties(), footer));
  const auto metadata = builder.raw_reader()->metadata();
  uint64_t rows = 0;
  for (int group = 0; !footer && group < metadata->num_row_groups(); ++group) {
    rows += metadata->RowGroup(group)->num_rows();
  }
  if (!footer && std::cmp_not_equal(rows, metadata->num_rows())) {
    return Fail(ErrorKind::kFailed, "it does not have the number of rows recorded for it");
  }
  return builder.properties(arrow_properties)->Build();
}

std::vector<int> LeavesOf(const parquet::arrow::SchemaField& field) {
  if (field.is_leaf()) return {field.column_index};
  std::vector<int> leaves;
  for (const auto& child : field.children) {
    const std::vector<int> inside = LeavesOf(child);
    leaves.insert(leaves.end(), inside.begin(), inside.end());
  }
  return leaves;
}

Result<ReaderPtr> ReadRowGroup(const std::shared_ptr<arrow::io::RandomAccessFile>& input,
                               const std::shared_ptr<parquet::FileMetaData>& footer, int group,
                               const std::vector<int>& leaves, int64_t batch_bytes) {
  return ReadRowRange(input, footer, group, leaves, {0, footer->RowGroup(group)->num_rows()},
                      batch_bytes);
}

Result<ReaderPtr> ReadRowRange(const std::shared_ptr<arrow::io::RandomAccessFile>& input,
                               const std::shared_ptr<parquet::FileMetaData>& footer, int group,
                               const std::vector<int>& leaves, RowRange range,
                               int64_t batch_bytes) {
  const auto chunks = ExpectingChunks(input, *footer, group, leaves);
  ARROW_ASSIGN_OR_RAISE(auto file, OpenParquet(chunks, footer));
  const auto rows = std::make_shared<RowGroupRows>(std::move(file));
  ARROW_RETURN_NOT_OK(
      CatchExceptions([&] { return rows->Open(chunks, group, leaves, range, batch_bytes); }));
  return MakeReader(rows->schema(), [rows] { return rows->Next(); });
}

}  // namespace lakefeed
