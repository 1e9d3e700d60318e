#include "lakefeed/delta/maintain/purge.h"

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/log/checkpoint_writer.h"
#include "lakefeed/delta/log/listing.h"
#include "lakefeed/delta/maintain/table_files.h"

namespace lakefeed::delta {
namespace {

/// Spark keeps a checksum beside each file that it writes to a disk.
std::string ChecksumOf(const std::filesystem::path& file) {
  return file.parent_path() / ("." + file.filename().string() + ".crc");
}

// A partition's folder has its value in its name. Only an empty one can be removed.
void RemoveEmptyFolders(const std::filesystem::path& folder) {
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (entry->is_symlink(error) || !entry->is_directory(error) ||
        (!Contains(name, '=') && name != "_change_data")) {
      continue;
    }
    RemoveEmptyFolders(entry->path());
    std::filesystem::remove(entry->path(), error);
  }
}

/// The paths of the files that a commit removes show their partition values.
Result<Table> PastRemovedPartitions(const Table& committed, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const Actions commit, committed.ReadCommit(committed.version()));
  if (std::ranges::all_of(commit.removes,
                          [](const DataFile& file) { return file.partition_values.empty(); })) {
    return committed;
  }
  Transaction transaction(committed);
  return transaction.Commit({"PURGE"}, context);
}

}  // namespace

Result<Purge> Purge::Begin(const Table& table) {
  storage::Storage& storage = *table.storage();
  Purge purge;
  ARROW_ASSIGN_OR_RAISE(const auto files, ListTableFiles(storage));
  for (const storage::FileInfo& file : files) {
    if (!file.path.starts_with(kLogFolder + "/")) purge.files_.push_back(file.path);
  }
  ARROW_ASSIGN_OR_RAISE(const auto log,
                        storage.ListFiles(kLogFolder, [](const std::string&) { return true; }));
  for (const storage::FileInfo& file : log) purge.log_files_.push_back(file.path);
  return purge;
}

Status Purge::Announce(Transaction& transaction) {
  Snapshot wanted = transaction.planned();
  wanted.metadata.configuration["lakefeed.purgedAt"] = FormatInstant(NowMicros());
  return transaction.SetMetadata(std::move(wanted));
}

Status Purge::CutLog(const Table& table, Context& context) const {
  storage::Storage& storage = *table.storage();
  Snapshot snapshot = table.snapshot();
  snapshot.tombstones.clear();
  ARROW_ASSIGN_OR_RAISE(const Names names, storage.List(kLogFolder));
  ARROW_RETURN_NOT_OK(WriteCheckpoint(storage, snapshot, NowMillis()));
  // What replaces the commits must be sound before they go.
  ARROW_RETURN_NOT_OK(table.AtVersion(table.version()));
  const auto version_of = [](std::string_view path) {
    path.remove_prefix(kLogFolder.size() + 1);
    return ParseNumber<int64_t>(path.substr(0, path.find('.')));
  };
  std::set<std::string> doomed(log_files_.begin(), log_files_.end());
  for (const std::string& name : names) {
    const std::string path = fmt::format("{}/{}", kLogFolder, name);
    if (version_of(path).value_or(INT64_MAX) < table.version()) doomed.insert(path);
  }
  doomed.erase(kCheckpointPointer);
  // Oldest first, so that a writer who still finds its own version knows the next one is there.
  for (const std::string& path : doomed) {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    ARROW_RETURN_NOT_OK(storage.Remove(path));
  }
  return Status::OK();
}

Result<int64_t> Purge::Finish(const Table& committed, Context& context) const {
  context.progress().Begin("Deleting earlier versions", 0);
  ARROW_ASSIGN_OR_RAISE(const Table table, PastRemovedPartitions(committed, context));
  ARROW_RETURN_NOT_OK(CutLog(table, context));
  storage::Storage& storage = *table.storage();
  const LastUses uses(table);
  Names unused = files_;
  std::erase_if(unused, [&](const std::string& path) {
    return uses.Of(path) == LastUses::kStillLive ||
           uses.HasNamesakeAfter(path, LastUses::kStillLive - 1);
  });
  if (!storage.is_remote()) {
    for (const std::string& path : unused) ARROW_RETURN_NOT_OK(storage.Remove(ChecksumOf(path)));
  }
  ARROW_RETURN_NOT_OK(RemoveFiles(storage, unused, context.cancellation()));
  if (!storage.is_remote()) RemoveEmptyFolders(storage.AbsoluteLocation());
  return std::ssize(unused);
}

Result<int64_t> Purge::Run(const Table& table, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const Purge purge, Begin(table));
  Transaction transaction(table);
  ARROW_RETURN_NOT_OK(Announce(transaction));
  ARROW_ASSIGN_OR_RAISE(const Table committed, transaction.Commit({"PURGE"}, context));
  return purge.Finish(committed, context);
}

}  // namespace lakefeed::delta
