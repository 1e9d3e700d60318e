#include "lakefeed/delta/write/parquet/chunk_encoder.h"

#include <algorithm>
#include <utility>

#include <parquet/column_page.h>
#include <parquet/size_statistics.h>

#include "lakefeed/core/budget.h"
#include "lakefeed/delta/write/parquet/runs.h"

namespace lakefeed::delta {
namespace {

using parquet::Encoding;

constexpr int64_t kMaxPageRows = 65'536;
// A page's header has 32 bits for its size, before and after compression.
constexpr int64_t kMaxPageBytes = 1536 * kMiB;

}  // namespace

ChunkEncoder::ChunkEncoder(std::unique_ptr<ValueEncoder> values,
                           const parquet::ColumnDescriptor& column,
                           const parquet::WriterProperties& settings)
    : values_(std::move(values)),
      column_(column),
      settings_(settings),
      compressor_(settings.compression(column.path())),
      by_dictionary_(settings.dictionary_enabled(column.path())) {}

Status ChunkEncoder::Append(const arrow::ArrayData& values) {
  const arrow::ArraySpan whole(values);
  if (column_.max_definition_level() == 0 && whole.GetNullCount() > 0) {
    return Fail(ErrorKind::kData, "column '{}' cannot be NULL", column_.name());
  }
  const bool text = column_.physical_type() == parquet::Type::BYTE_ARRAY;
  for (int64_t done = 0; done < whole.length;) {
    int64_t rows = std::min(kMaxSliceRows, whole.length - done);
    if (text) {
      const int32_t* offsets = whole.GetValues<int32_t>(1) + done;
      while (rows > 1 && offsets[rows] - offsets[0] > settings_.data_pagesize()) rows /= 2;
    }
    arrow::ArraySpan slice = whole;
    slice.SetSlice(whole.offset + done, rows);
    ARROW_RETURN_NOT_OK(AppendSlice(slice));
    done += rows;
  }
  return Status::OK();
}

Status ChunkEncoder::AppendSlice(const arrow::ArraySpan& slice) {
  ARROW_ASSIGN_OR_RAISE(const bool taken, values_->Append(slice, by_dictionary_));
  if (!taken) {
    ARROW_RETURN_NOT_OK(EndPage());
    by_dictionary_ = false;
    return AppendSlice(slice);
  }
  ARROW_RETURN_NOT_OK(valid_.Reserve(slice.length));
  if (slice.GetNullCount() == 0) {
    valid_.UnsafeAppend(slice.length, true);
  } else {
    valid_.UnsafeAppend(slice.buffers[0].data, slice.offset, slice.length);
  }
  const bool full =
      values_->page_bytes() >= settings_.data_pagesize() || valid_.length() >= kMaxPageRows;
  return full ? EndPage() : Status::OK();
}

Status ChunkEncoder::EndPage() {
  if (valid_.length() == 0) return Status::OK();
  if (values_->page_bytes() > kMaxPageBytes) {
    return Fail(ErrorKind::kData, "column '{}' has a value of more than 1 GiB", column_.name());
  }
  // A page of NULLs needs no dictionary, and so a chunk of them has none.
  const bool by_dictionary = by_dictionary_ && valid_.false_count() < valid_.length();
  thread_local arrow::BufferBuilder raw;
  raw.Rewind(0);
  if (column_.max_definition_level() > 0) ARROW_RETURN_NOT_OK(AppendLevels(valid_, raw));
  ARROW_RETURN_NOT_OK(values_->EndPage(by_dictionary, raw));
  const int64_t offset = compressed_.length();
  ARROW_RETURN_NOT_OK(
      compressor_.Compress({raw.data_as<char>(), static_cast<size_t>(raw.length())}, compressed_));
  pages_.push_back({offset, compressed_.length() - offset, raw.length(),
                    static_cast<int32_t>(valid_.length()), by_dictionary});
  if (raw.capacity() > 8 * settings_.data_pagesize()) raw.Reset();
  nulls_ += valid_.false_count();
  valid_.Reset();
  return Status::OK();
}

void ChunkEncoder::Describe(ValueEncoder::Summary summary,
                            parquet::ColumnChunkMetaDataBuilder& metadata) const {
  if (settings_.statistics_enabled(column_.path())) {
    summary.bounds.set_null_count(nulls_).ApplyStatSizeLimits(
        settings_.max_statistics_size(column_.path()));
    summary.bounds.set_is_signed(column_.sort_order() == parquet::SortOrder::SIGNED);
    metadata.SetStatistics(summary.bounds);
  }
  if (column_.physical_type() == parquet::Type::BYTE_ARRAY) {
    metadata.SetSizeStatistics({.unencoded_byte_array_data_bytes = summary.text_bytes});
  }
}

Result<int64_t> ChunkEncoder::Write(const std::shared_ptr<arrow::io::OutputStream>& out,
                                    parquet::ColumnChunkMetaDataBuilder& metadata) {
  const auto writer = parquet::PageWriter::Open(
      out, settings_.compression(column_.path()), &metadata, -1, -1, arrow::default_memory_pool(),
      /*buffered_row_group=*/false, nullptr, nullptr, settings_.page_checksum_enabled());
  arrow::BufferBuilder dictionary;
  ARROW_ASSIGN_OR_RAISE(const ValueEncoder::Summary summary, values_->EndChunk(dictionary));
  const bool has_dictionary = std::ranges::any_of(pages_, &Page::by_dictionary);
  int64_t raw_bytes = 0;
  if (has_dictionary) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, dictionary.Finish());
    raw_bytes += writer->WriteDictionaryPage({bytes, summary.dictionary_values, Encoding::PLAIN});
  }
  for (const Page& page : pages_) {
    raw_bytes += writer->WriteDataPage(parquet::DataPageV1(
        std::make_shared<arrow::Buffer>(compressed_.data() + page.offset, page.size), page.rows,
        page.by_dictionary ? Encoding::RLE_DICTIONARY : Encoding::PLAIN, Encoding::RLE,
        Encoding::RLE, page.raw_size));
  }
  Describe(summary, metadata);
  writer->Close(has_dictionary,
                has_dictionary && !std::ranges::all_of(pages_, &Page::by_dictionary));
  pages_.clear();
  compressed_.Rewind(0);
  nulls_ = 0;
  return raw_bytes;
}

}  // namespace lakefeed::delta
