#include "lakefeed/sync/copy/watermark_file.h"

#include <sys/file.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include <arrow/io/file.h>

#include "lakefeed/core/context.h"
#include "lakefeed/core/stop_scope.h"
#include "lakefeed/storage/storage.h"

namespace lakefeed::sync {
namespace {

namespace fs = std::filesystem;

Result<storage::StoragePtr> FolderOf(const std::string& path) {
  return storage::OpenStorage(fs::absolute(path).parent_path().string());
}

Result<Json> ReadAll(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const auto folder, FolderOf(path));
  const auto text = folder->Read(fs::path(path).filename());
  if (IsKind(text.status(), ErrorKind::kNotFound)) return Json::object();
  ARROW_RETURN_NOT_OK(text.status());
  Json all = Strip(*text).empty() ? Json::object() : ParseJson(*text);
  if (all.is_object()) return all;
  return Fail(ErrorKind::kFailed,
              "{} is not a JSON object of watermarks; correct it, or remove it to read all rows "
              "again",
              path);
}

Status Lock(int descriptor, const std::string& path) {
  constexpr std::chrono::milliseconds kPause(10);
  const Cancellation stop(StopScope::Current());
  while (flock(descriptor, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK && errno != EINTR) {
      return Fail(ErrorKind::kFailed, "cannot lock {}: {}", path,
                  std::generic_category().message(errno));
    }
    ARROW_RETURN_NOT_OK(stop.Sleep(kPause));
  }
  return Status::OK();
}

}  // namespace

Result<std::optional<Json>> ReadWatermarkFile(const std::string& path, const std::string& key) {
  ARROW_ASSIGN_OR_RAISE(const Json all, ReadAll(path));
  if (!all.contains(key)) return std::nullopt;
  return std::optional<Json>(std::in_place, all[key]);
}

Status SaveWatermarkFile(const std::string& path, const std::string& key, const Json& value) {
  std::error_code ignored;
  fs::create_directories(fs::absolute(path).parent_path(), ignored);
  ARROW_ASSIGN_OR_RAISE(const auto lock,
                        arrow::io::FileOutputStream::Open(path + ".lock", /*append=*/true));
  ARROW_RETURN_NOT_OK(Lock(lock->file_descriptor(), path));
  ARROW_ASSIGN_OR_RAISE(Json all, ReadAll(path));
  all[key] = value;
  ARROW_ASSIGN_OR_RAISE(const auto folder, FolderOf(path));
  return folder->Put(fs::path(path).filename(), DumpJson(all, 2) + "\n",
                     storage::Durability::kDurable);
}

}  // namespace lakefeed::sync
