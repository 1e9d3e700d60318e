#include "lakefeed/delta/maintain/table_files.h"

#include <algorithm>
#include <filesystem>

#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/log/listing.h"
#include "lakefeed/delta/scan/deletion_vector.h"

namespace lakefeed::delta {
namespace {

/// Whether a file of the table may be listed under another path than this one, which is as near as
/// its storage could tell. A mount or an id can stand for the table's folder, and Azure drops dots
/// at the ends of names.
bool MayBeListedOtherwise(const std::string& path) {
  const bool outside = path.starts_with('/') || path.starts_with("../") ||
                       path.substr(0, path.find('/')).ends_with(':');
  return outside || path.ends_with('.') || path.find("./") != std::string::npos;
}

std::string BareName(const std::string& path) {
  std::string name = path.substr(path.rfind('/') + 1);
  name.erase(name.find_last_not_of('.') + 1);
  return name;
}

bool IsHidden(const std::string& path) {
  const std::string name = std::filesystem::path(path).filename().string();
  const bool staged_by_us = name.starts_with('.') && name.ends_with(".tmp");
  return (name.starts_with('_') || name.starts_with('.')) && !Contains(name, '=') &&
         name != "_change_data" && !staged_by_us;
}

}  // namespace

Result<std::vector<storage::FileInfo>> ListTableFiles(storage::Storage& storage) {
  // A store has no folder to ask about, so there another table shows by the files of its log.
  Names other_tables;
  const auto enter = [&](const std::string& folder) {
    if (folder.ends_with("/" + kLogFolder))
      other_tables.push_back(folder.substr(0, folder.size() - kLogFolder.size()));
    return !IsHidden(folder) &&
           (storage.is_remote() || !storage.Stat(folder + "/" + kLogFolder).ok());
  };
  ARROW_ASSIGN_OR_RAISE(auto files, storage.ListFiles("", enter));
  std::erase_if(files, [&](const storage::FileInfo& file) {
    const auto holds_it = [&](const std::string& root) { return file.path.starts_with(root); };
    return IsHidden(file.path) || std::ranges::any_of(other_tables, holds_it);
  });
  if (storage.is_remote()) return files;
  ARROW_ASSIGN_OR_RAISE(const auto log,
                        storage.ListFiles(kLogFolder, [](const std::string&) { return false; }));
  std::ranges::copy_if(log, std::back_inserter(files),
                       [](const auto& file) { return file.path.ends_with(".tmp"); });
  return files;
}

Status RemoveFiles(storage::Storage& storage, const Names& paths,
                   const Cancellation& cancellation) {
  return RunTasks(paths.size(), storage.is_remote() ? storage::kParallelRequests : 1, cancellation,
                  [&](int, size_t index) { return storage.Remove(paths[index]); });
}

LastUses::LastUses(const Table& table) : storage_(*table.storage()) {
  for (const DataFile& file : table.snapshot().files) Note(file, kStillLive);
  for (const DataFile& file : table.snapshot().tombstones) Note(file, file.time_ms);
}

Status LastUses::AddChangeData(const Table& table, int64_t since_ms) {
  for (int64_t version = table.version(); version >= 0; --version) {
    const auto time_ms = table.CommitTimeMs(version);
    if (IsKind(time_ms.status(), ErrorKind::kNotFound)) break;
    ARROW_RETURN_NOT_OK(time_ms.status());
    if (*time_ms < since_ms) break;
    ARROW_ASSIGN_OR_RAISE(const Actions commit, table.ReadCommit(version));
    for (const DataFile& file : commit.change_files) Note(file, *time_ms);
  }
  return Status::OK();
}

std::optional<int64_t> LastUses::Of(const std::string& path) const {
  const auto found = times_ms_.find(path);
  return found == times_ms_.end() ? std::nullopt : std::optional(found->second);
}

bool LastUses::HasNamesakeAfter(const std::string& path, int64_t time_ms) const {
  const auto found = times_by_name_ms_.find(BareName(path));
  return found != times_by_name_ms_.end() && found->second > time_ms;
}

void LastUses::Note(const DataFile& file, int64_t time_ms) {
  Note(file.DecodedPath(), time_ms);
  const auto vector =
      file.deletion_vector ? DeletionVectorPath(*file.deletion_vector) : std::nullopt;
  if (vector) Note(*vector, time_ms);
}

void LastUses::Note(const std::string& path, int64_t time_ms) {
  const auto extend = [&](int64_t& last) { last = std::max(last, time_ms); };
  const std::string listed = storage_.ListedPath(path);
  extend(times_ms_[listed]);
  if (MayBeListedOtherwise(listed)) extend(times_by_name_ms_[BareName(listed)]);
}

}  // namespace lakefeed::delta
