#include "lakefeed/core/snappy_pages.h"

#include <algorithm>
#include <utility>

#include <parquet/column_page.h>
#include <parquet/exception.h>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/snappy.h"

namespace lakefeed {
namespace {

[[noreturn]] void ThrowDamaged() { throw parquet::ParquetException("a page is not valid Snappy"); }

class SnappyPages : public parquet::PageReader {
 public:
  explicit SnappyPages(std::unique_ptr<parquet::PageReader> packed) : packed_(std::move(packed)) {}

  void set_max_page_header_size(uint32_t size) override { packed_->set_max_page_header_size(size); }

  std::shared_ptr<parquet::Page> NextPage() override {
    std::shared_ptr<parquet::Page> page = packed_->NextPage();
    if (!page) return nullptr;
    if (page->type() == parquet::PageType::DICTIONARY_PAGE) {
      const auto& dictionary = As<parquet::DictionaryPage>(*page);
      return std::make_shared<parquet::DictionaryPage>(
          Uncompress(*page, 0), dictionary.num_values(), dictionary.encoding());
    }
    if (page->type() == parquet::PageType::DATA_PAGE) {
      const auto& data = As<parquet::DataPageV1>(*page);
      return std::make_shared<parquet::DataPageV1>(
          UncompressData(data, 0), data.num_values(), data.encoding(),
          data.definition_level_encoding(), data.repetition_level_encoding(),
          data.uncompressed_size());
    }
    if (page->type() != parquet::PageType::DATA_PAGE_V2) return page;
    const auto& data = As<parquet::DataPageV2>(*page);
    const int64_t levels =
        int64_t{data.definition_levels_byte_length()} + data.repetition_levels_byte_length();
    if (!data.is_compressed() || (levels == data.uncompressed_size() && levels <= data.size())) {
      return page;
    }
    return std::make_shared<parquet::DataPageV2>(
        UncompressData(data, levels), data.num_values(), data.num_nulls(), data.num_rows(),
        data.encoding(), data.definition_levels_byte_length(), data.repetition_levels_byte_length(),
        data.uncompressed_size());
  }

 private:
  /// Valid until the next page. The first `plain_bytes` are stored as they are.
  std::shared_ptr<arrow::Buffer> Uncompress(const parquet::Page& page, int64_t plain_bytes) {
    if (plain_bytes < 0 || plain_bytes > page.size()) ThrowDamaged();
    const std::span packed(page.data() + plain_bytes, page.data() + page.size());
    const auto unpacked = SnappySize(packed);
    if (!unpacked || !std::in_range<int32_t>(plain_bytes + *unpacked)) ThrowDamaged();
    const int64_t size = plain_bytes + static_cast<int64_t>(*unpacked);
    if (!room_ || room_->size() < size + kSnappySlack) {
      room_.reset();
      PARQUET_ASSIGN_OR_THROW(room_, arrow::AllocateBuffer(size + kSnappySlack));
    }
    if (!UncompressSnappy(packed, std::copy_n(page.data(), plain_bytes, room_->mutable_data()))) {
      ThrowDamaged();
    }
    return arrow::SliceBuffer(room_, 0, size);
  }

  std::shared_ptr<arrow::Buffer> UncompressData(const parquet::DataPage& page,
                                                int64_t plain_bytes) {
    std::shared_ptr<arrow::Buffer> bytes = Uncompress(page, plain_bytes);
    if (bytes->size() != page.uncompressed_size()) ThrowDamaged();
    return bytes;
  }

  std::unique_ptr<parquet::PageReader> packed_;
  std::shared_ptr<arrow::Buffer> room_;
};

}  // namespace

std::unique_ptr<parquet::PageReader> UncompressPages(std::unique_ptr<parquet::PageReader> packed) {
  return std::make_unique<SnappyPages>(std::move(packed));
}

}  // namespace lakefeed
