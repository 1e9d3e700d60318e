#include "lakefeed/delta/write/parquet/page_compressor.h"

#include <algorithm>
#include <array>

#define ZSTD_STATIC_LINKING_ONLY  // For the number of ZSTD_c_literalCompressionMode.
#include <zstd.h>

#include "lakefeed/core/budget.h"
#include "lakefeed/delta/write/parquet/settings.h"

namespace lakefeed::delta {
namespace {

constexpr size_t kSampleBytes = 64 * kKiB;
constexpr int64_t kPagesPerTrial = 128;
// From the slowest to the fastest. The last leaves only the coding of single bytes.
constexpr std::array kStrides = {0, 4, ZSTD_TARGETLENGTH_MAX};
constexpr double kWorthwhileGain = 1.08;

/// Writes past the end of `out`, and gives the size without adding it.
Result<int64_t> Zstd(std::string_view bytes, int stride, arrow::BufferBuilder& out) {
  // Arrow's codec would make and clear a context for each page.
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> kContext(
      ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!kContext) return Status::OutOfMemory("no memory to compress with");
  constexpr int kAlwaysCodeLiterals = 1;
  ZSTD_CCtx_setParameter(kContext.get(), ZSTD_c_compressionLevel, kZstdLevel);
  ZSTD_CCtx_setParameter(kContext.get(), ZSTD_c_targetLength, stride);
  ZSTD_CCtx_setParameter(kContext.get(), ZSTD_c_literalCompressionMode, kAlwaysCodeLiterals);
  const size_t room = ZSTD_compressBound(bytes.size());
  ARROW_RETURN_NOT_OK(out.Reserve(static_cast<int64_t>(room)));
  const size_t size = ZSTD_compress2(kContext.get(), out.mutable_data() + out.length(), room,
                                     bytes.data(), bytes.size());
  if (ZSTD_isError(size) != 0) return Fail(ErrorKind::kFailed, "ZSTD: {}", ZSTD_getErrorName(size));
  return static_cast<int64_t>(size);
}

}  // namespace

Status PageCompressor::ChooseStride(std::string_view sample, arrow::BufferBuilder& scratch) {
  int64_t smallest = INT64_MAX;
  for (const int stride : kStrides) {
    ARROW_ASSIGN_OR_RAISE(const int64_t size, Zstd(sample, stride, scratch));
    smallest = std::min(smallest, size);
    if (static_cast<double>(size) <= static_cast<double>(smallest) * kWorthwhileGain) {
      stride_ = stride;
    }
  }
  return Status::OK();
}

Status PageCompressor::Compress(std::string_view page, arrow::BufferBuilder& out) {
  int64_t size = 0;
  if (codec_ == arrow::Compression::ZSTD) {
    if (page.size() >= kSampleBytes && large_pages_++ % kPagesPerTrial == 1) {
      ARROW_RETURN_NOT_OK(ChooseStride(page.substr(page.size() - kSampleBytes), out));
    }
    ARROW_ASSIGN_OR_RAISE(size, Zstd(page, stride_, out));
  } else {
    if (!other_codec_) {
      ARROW_ASSIGN_OR_RAISE(other_codec_, arrow::util::Codec::Create(codec_));
    }
    const auto* bytes = reinterpret_cast<const uint8_t*>(page.data());
    const int64_t room = other_codec_->MaxCompressedLen(std::ssize(page), bytes);
    ARROW_RETURN_NOT_OK(out.Reserve(room));
    ARROW_ASSIGN_OR_RAISE(size, other_codec_->Compress(std::ssize(page), bytes, room,
                                                       out.mutable_data() + out.length()));
  }
  out.UnsafeAdvance(size);
  return Status::OK();
}

}  // namespace lakefeed::delta
