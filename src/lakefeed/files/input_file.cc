#include "lakefeed/files/input_file.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/temp_file.h"

namespace lakefeed::files {
namespace {

namespace fs = std::filesystem;
using FilePtr = std::shared_ptr<arrow::io::ReadableFile>;

constexpr int kPollMillis = 100;
constexpr int64_t kMagicBytes = 8;

std::string Reason() { return std::generic_category().message(errno); }

Result<FilePtr> Spool(int source, const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const int copy, OpenTempFile());
  ARROW_ASSIGN_OR_RAISE(FilePtr file, arrow::io::ReadableFile::Open(copy));
  std::string chunk(kMiB, '\0');
  while (true) {
    ARROW_RETURN_NOT_OK(cancellation.Check());
    // A plain read of a silent pipe could not be cancelled.
    pollfd waiting{.fd = source, .events = POLLIN};
    if (poll(&waiting, 1, kPollMillis) <= 0) continue;
    const ssize_t got = read(source, chunk.data(), chunk.size());
    if (got == 0) break;
    if (got < 0 && errno != EINTR && errno != EAGAIN) {
      return Fail(ErrorKind::kFailed, "cannot read it: {}", Reason());
    }
    for (ssize_t done = 0; done < got;) {
      const ssize_t written = write(copy, &chunk[done], got - done);
      if (written < 0 && errno != EINTR) return TempFileError();
      if (written > 0) done += written;
    }
  }
  // The file remembers the size that it had when it was opened.
  return arrow::io::ReadableFile::Open(fcntl(copy, F_DUPFD_CLOEXEC, 0));
}

Result<FilePtr> OpenSeekable(const std::string& path, const Cancellation& cancellation) {
  if (path == "-") return Spool(STDIN_FILENO, cancellation);
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return Fail(ErrorKind::kUsage, "it is a folder, not a file");
  const int source = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (source < 0) return Fail(ErrorKind::kUsage, "cannot open it: {}", Reason());
  if (fs::is_regular_file(path, ignored)) return arrow::io::ReadableFile::Open(source);
  auto copy = CatchExceptions([&] { return Spool(source, cancellation); });
  close(source);
  return copy;
}

}  // namespace

Result<InputFile> InputFile::Open(const std::string& path, Context& context,
                                  std::shared_ptr<arrow::io::RandomAccessFile> bytes) {
  InputFile file;
  file.cancellation_ = &context.cancellation();
  file.raw_ = std::move(bytes);
  if (!file.raw_) {
    ARROW_ASSIGN_OR_RAISE(file.raw_, OpenSeekable(path, context.cancellation()));
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t size, file.raw_->GetSize());
  if (size == 0) return Fail(ErrorKind::kData, "it is empty");
  ARROW_ASSIGN_OR_RAISE(const auto magic, file.raw_->ReadAt(0, std::min(size, kMagicBytes)));
  file.magic_ = magic->ToString();
  if (file.magic_.starts_with("\xD0\xCF\x11\xE0")) {
    return Fail(ErrorKind::kUsage,
                "it is an old .xls workbook, or an encrypted one; save it as .xlsx without a "
                "password");
  }
  for (const char* other : {"\x28\xB5\x2F\xFD", "\xFD\x37zXZ"}) {
    if (!file.magic_.starts_with(other)) continue;
    return Fail(ErrorKind::kUsage, "it is an archive other than gzip; unpack it");
  }
  return file;
}

// A CSV header may begin with the same letters, but text does not follow them in Parquet.
bool InputFile::IsParquet() const {
  return magic_.starts_with("PAR1") &&
         std::ranges::any_of(magic_, [](char c) { return c == '\x15' || c == '\0'; });
}

Result<std::shared_ptr<arrow::io::InputStream>> InputFile::Stream() const {
  ARROW_ASSIGN_OR_RAISE(const int64_t size, raw_->GetSize());
  ARROW_ASSIGN_OR_RAISE(auto stream, arrow::io::RandomAccessFile::GetStream(raw_, 0, size));
  if (!magic_.starts_with("\x1F\x8B")) return stream;
  static const auto kGzip = arrow::util::Codec::Create(arrow::Compression::GZIP);
  ARROW_RETURN_NOT_OK(kGzip.status());
  return arrow::io::CompressedInputStream::Make(kGzip->get(), stream);
}

}  // namespace lakefeed::files
