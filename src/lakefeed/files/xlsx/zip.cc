#include "lakefeed/files/xlsx/zip.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>
#include <unistd.h>

#include <utility>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/temp_file.h"
#include "lakefeed/core/text.h"

namespace lakefeed::files::xlsx {
namespace {

// Sheets pack at about ten to one, and nothing packs much better than a thousand to one.
constexpr uint64_t kMaxPackingRatio = 200;
constexpr uint64_t kHarmlessBytes = 256 * kMiB;
// Spreadsheet programs disagree about the headers of larger archives.
constexpr int64_t kMaxWrittenBytes = (4 * kGiB) - kMiB;
constexpr int kIgnoreCase = 2;
constexpr int kDeflateLevel = 3;

}  // namespace

Result<std::unique_ptr<ZipMember>> ZipMember::Open(
    std::shared_ptr<arrow::io::RandomAccessFile> file, const std::string& name) {
  auto member = std::make_unique<ZipMember>();
  ARROW_ASSIGN_OR_RAISE(member->size_, file->GetSize());
  member->file_ = std::move(file);
  zlib_filefunc64_def access{.opaque = member.get()};
  access.zopen64_file = [](void* self, const void*, int) { return self; };
  access.zread_file = [](void* self, void*, void* buffer, uLong size) -> uLong {
    auto& in = *static_cast<ZipMember*>(self);
    const int64_t wanted = std::min(static_cast<int64_t>(size), in.size_ - in.position_);
    const Result<int64_t> got = in.file_->ReadAt(in.position_, wanted, buffer);
    in.failure_ &= got.status();
    in.position_ += got.ValueOr(0);
    return got.ValueOr(0);
  };
  access.ztell64_file = [](void* self, void*) -> ZPOS64_T {
    return static_cast<ZipMember*>(self)->position_;
  };
  access.zseek64_file = [](void* self, void*, ZPOS64_T offset, int origin) -> int64_t {
    auto& in = *static_cast<ZipMember*>(self);
    if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += in.position_;
    if (origin == ZLIB_FILEFUNC_SEEK_END) offset += in.size_;
    if (std::cmp_greater(offset, in.size_)) return -1;
    in.position_ = static_cast<int64_t>(offset);
    return 0;
  };
  access.zclose_file = access.zerror_file = [](void*, void*) { return 0; };
  member->archive_ = {unzOpen2_64("", &access), unzClose};
  void* archive = member->archive_.get();
  if (archive == nullptr) return member->Damaged();
  const int found = unzLocateFile(archive, name.c_str(), kIgnoreCase);
  if (found == UNZ_END_OF_LIST_OF_FILE) return nullptr;
  unz_file_info64 info{};
  if (found != UNZ_OK ||
      unzGetCurrentFileInfo64(archive, &info, nullptr, 0, nullptr, 0, nullptr, 0) != UNZ_OK) {
    return member->Damaged();
  }
  if ((info.flag & 1) != 0) {
    return Fail(ErrorKind::kUsage, "it is encrypted; save it without a password");
  }
  // The library unpacks no more than the size that is declared.
  const uint64_t packed = std::min<uint64_t>(info.compressed_size, member->size_);
  if (info.uncompressed_size > std::max(kHarmlessBytes, packed * kMaxPackingRatio)) {
    return Fail(ErrorKind::kData,
                "its part {} would unpack to over {} times its size, like a zip bomb; if it is "
                "sound, save it as CSV",
                Excerpt(name), kMaxPackingRatio);
  }
  member->bytes_left_ = info.uncompressed_size;
  if (unzOpenCurrentFile(archive) != UNZ_OK) return member->Damaged();
  return member;
}

Result<int> ZipMember::Read(std::span<char> buffer) {
  const int got = unzReadCurrentFile(archive_.get(), buffer.data(), buffer.size());
  if (got < 0) return Damaged();
  bytes_left_ -= got;
  if (got == 0 && (bytes_left_ != 0 || unzCloseCurrentFile(archive_.get()) != UNZ_OK)) {
    return Damaged();
  }
  return got;
}

Status ZipMember::Damaged() const {
  ARROW_RETURN_NOT_OK(failure_);
  return Fail(ErrorKind::kData, "it is damaged or cut off; save or copy it again");
}

Result<ZipWriter> ZipWriter::Make() {
  ARROW_ASSIGN_OR_RAISE(const int descriptor, OpenTempFile());
  ZipWriter writer;
  writer.file_ = {fdopen(descriptor, "w+b"), [](FILE* file) { return std::fclose(file); }};
  if (!writer.file_) {
    close(descriptor);
    return TempFileError();
  }
  zlib_filefunc64_def access{};
  fill_fopen64_filefunc(&access);
  access.opaque = writer.file_.get();
  access.zopen64_file = [](void* file, const void*, int) { return file; };
  access.zclose_file = [](void* file, void*) { return std::fflush(static_cast<FILE*>(file)); };
  writer.archive_ = {zipOpen2_64("", APPEND_STATUS_CREATE, nullptr, &access),
                     [](void* archive) { return zipClose(archive, nullptr); }};
  if (!writer.archive_) return TempFileError();
  return writer;
}

Status ZipWriter::Begin(const std::string& name) {
  // A fixed date makes the same rows give the same file.
  const zip_fileinfo info{.tmz_date = {.tm_mday = 1, .tm_year = 1980}};
  const int begun = zipOpenNewFileInZip(archive_.get(), name.c_str(), &info, nullptr, 0, nullptr, 0,
                                        nullptr, Z_DEFLATED, kDeflateLevel);
  return begun == ZIP_OK ? Status::OK() : TempFileError();
}

Status ZipWriter::Write(std::string_view bytes) {
  bytes_ += std::ssize(bytes);
  if (bytes_ > kMaxWrittenBytes) {
    return Fail(ErrorKind::kData, "the sheet would be over 4 GB; write CSV or Parquet instead");
  }
  const int written = zipWriteInFileInZip(archive_.get(), bytes.data(), bytes.size());
  return written == ZIP_OK ? Status::OK() : TempFileError();
}

Status ZipWriter::Finish(arrow::io::OutputStream& out) {
  FILE* file = file_.get();
  if (zipClose(archive_.release(), nullptr) != ZIP_OK || std::fseek(file, 0, SEEK_SET) != 0) {
    return TempFileError();
  }
  std::string chunk(kMiB, '\0');
  while (std::feof(file) == 0) {
    const size_t got = std::fread(chunk.data(), 1, chunk.size(), file);
    if (std::ferror(file) != 0) return TempFileError();
    ARROW_RETURN_NOT_OK(out.Write(std::string_view(chunk).substr(0, got)));
  }
  return Status::OK();
}

}  // namespace lakefeed::files::xlsx
