#include "lakefeed/storage/transfer.h"

#include <fcntl.h>

#include <arrow/buffer.h>
#include <arrow/io/file.h>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/remote_input.h"
#include "lakefeed/core/stop_scope.h"
#include "lakefeed/core/temp_file.h"
#include "lakefeed/storage/location.h"
#include "lakefeed/storage/remote/object_storage.h"
#include "lakefeed/storage/remote/settings.h"

namespace lakefeed::storage {
namespace {

Result<std::pair<StoragePtr, std::string>> FindFile(std::string_view url, std::string_view target,
                                                    const StringMap& options) {
  ARROW_RETURN_NOT_OK(CheckOptionNames(options));
  // Beside a local table, the options can only be meant for the file.
  ARROW_ASSIGN_OR_RAISE(const Address owner,
                        ParseAddress(DecodedUrl(IsRemote(target) ? target : url)));
  ARROW_ASSIGN_OR_RAISE(auto place, OpenBucketOf(DecodedUrl(url), options, owner.cloud));
  if (place.second.empty()) return Fail(ErrorKind::kUsage, "{} is a bucket, not a file", url);
  return place;
}

}  // namespace

Result<InputPtr> Download(std::string_view url, std::string_view target, const StringMap& options) {
  ARROW_ASSIGN_OR_RAISE(const auto place, FindFile(url, target, options));
  const Result<InputPtr> remote = place.first->Open(place.second, 0);
  if (IsKind(remote.status(), ErrorKind::kNotFound))
    return MakeError(ErrorKind::kUsage, remote.status().message());
  ARROW_RETURN_NOT_OK(remote.status());
  ARROW_ASSIGN_OR_RAISE(const int descriptor, OpenTempFile());
  ARROW_ASSIGN_OR_RAISE(const auto keeper, arrow::io::FileOutputStream::Open(descriptor));
  const auto another = [&] { return fcntl(descriptor, F_DUPFD_CLOEXEC, 0); };
  ARROW_ASSIGN_OR_RAISE(const auto out, arrow::io::FileOutputStream::Open(another()));
  ARROW_RETURN_NOT_OK(Copy(*remote, *out));
  return arrow::io::ReadableFile::Open(another());
}

Result<std::shared_ptr<arrow::io::OutputStream>> CreateRemoteFile(std::string_view url,
                                                                  std::string_view target,
                                                                  const StringMap& options) {
  ARROW_ASSIGN_OR_RAISE(const auto place, FindFile(url, target, options));
  return place.first->Create(place.second, Durability::kDurable);
}

Status Copy(const InputPtr& from, arrow::io::OutputStream& to) {
  ARROW_ASSIGN_OR_RAISE(const int64_t size, from->GetSize());
  const InputPtr ahead = ReadThrough(from);
  for (int64_t at = 0; at < size; at += kMiB) {
    if (StopScope::Requested()) return CancelledError();
    ARROW_ASSIGN_OR_RAISE(const auto bytes, ahead->ReadAt(at, std::min(kMiB, size - at)));
    ARROW_RETURN_NOT_OK(to.Write(bytes));
  }
  return to.Close();
}

}  // namespace lakefeed::storage
