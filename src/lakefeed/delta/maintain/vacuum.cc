#include "lakefeed/delta/maintain/vacuum.h"

#include <algorithm>
#include <filesystem>
#include <unordered_map>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/log/checkpoint_writer.h"
#include "lakefeed/delta/log/cleanup.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/log/listing.h"
#include "lakefeed/delta/scan/deletion_vector.h"

namespace lakefeed::delta {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kHourMs = 3'600'000;
constexpr int64_t kInFlightMs = 24 * kHourMs;
constexpr int64_t kStillLive = INT64_MAX;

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

/// For each file that the log mentions, when it was last part of the table.
class LastUses {
 public:
  explicit LastUses(const Table& table) : storage_(*table.storage()) {
    for (const DataFile& file : table.snapshot().files) Note(file, kStillLive);
    for (const DataFile& file : table.snapshot().tombstones) Note(file, file.time_ms);
  }

  /// Change data is only in its own commit, so this reads those that were made since `since_ms`.
  Status AddChangeData(const Table& table, int64_t since_ms) {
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

  std::optional<int64_t> Of(const std::string& path) const {
    const auto found = times_ms_.find(path);
    return found == times_ms_.end() ? std::nullopt : std::optional(found->second);
  }

  /// Whether a file that was in use after `time_ms` may be the one at `path`.
  bool HasNamesakeAfter(const std::string& path, int64_t time_ms) const {
    const auto found = times_by_name_ms_.find(BareName(path));
    return found != times_by_name_ms_.end() && found->second > time_ms;
  }

 private:
  void Note(const DataFile& file, int64_t time_ms) {
    Note(file.DecodedPath(), time_ms);
    const auto vector =
        file.deletion_vector ? DeletionVectorPath(*file.deletion_vector) : std::nullopt;
    if (vector) Note(*vector, time_ms);
  }

  void Note(const std::string& path, int64_t time_ms) {
    const auto extend = [&](int64_t& last) { last = std::max(last, time_ms); };
    const std::string listed = storage_.ListedPath(path);
    extend(times_ms_[listed]);
    if (MayBeListedOtherwise(listed)) extend(times_by_name_ms_[BareName(listed)]);
  }

  const storage::Storage& storage_;
  std::unordered_map<std::string, int64_t> times_ms_;
  std::unordered_map<std::string, int64_t> times_by_name_ms_;
};

bool IsHidden(const std::string& path) {
  const std::string name = fs::path(path).filename().string();
  const bool staged_by_us = name.starts_with('.') && name.ends_with(".tmp");
  return (name.starts_with('_') || name.starts_with('.')) && !Contains(name, '=') &&
         name != "_change_data" && !staged_by_us;
}

/// The files of this table, not of one in a folder inside it, and what killed commits left in its
/// log.
Result<std::vector<storage::FileInfo>> ListCandidates(storage::Storage& storage) {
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

}  // namespace

VacuumOptions ParseVacuumOptions(Arguments& in) {
  return {in.DurationMs("retain"), in.Flag("force").value_or(false),
          in.Flag("dry_run").value_or(false)};
}

Json ToJson(const VacuumResult& result) {
  return {{"files", result.files},
          {"bytes", result.bytes},
          {"log_files", result.log_files},
          {"dry_run", result.dry_run}};
}

Result<VacuumResult> Vacuum(const Table& table, const VacuumOptions& options, Context& context) {
  storage::Storage& storage = *table.storage();
  const int64_t now_ms = NowMillis();
  context.progress().Begin("Listing files", 0);
  // Listing comes first, so that whatever is committed meanwhile is in the snapshot.
  ARROW_ASSIGN_OR_RAISE(const auto candidates, ListCandidates(storage));
  ARROW_ASSIGN_OR_RAISE(const Table latest, table.Latest());
  if (!latest.snapshot().exists())
    return Fail(ErrorKind::kUsage, "the Delta table at {} is gone", table.location());
  ARROW_RETURN_NOT_OK(About(table.location(), CheckWritable(latest.snapshot())));
  ARROW_ASSIGN_OR_RAISE(const int64_t usual_ms, TombstoneRetentionMs(latest.snapshot()));
  const int64_t retain_ms = options.retain_ms.value_or(usual_ms);
  if (retain_ms < usual_ms && !options.force) {
    return Fail(ErrorKind::kUsage,
                "the table keeps removed files for {:g} hours, and readers or time travel may need "
                "them; add --force to keep them for less",
                static_cast<double>(usual_ms) / kHourMs);
  }
  LastUses uses(latest);
  const auto is_change_data = [](const auto& file) {
    return file.path.starts_with("_change_data/");
  };
  // Older change data goes by its own age, like any file that the snapshot does not mention.
  if (retain_ms < kInFlightMs && std::ranges::any_of(candidates, is_change_data))
    ARROW_RETURN_NOT_OK(uses.AddChangeData(latest, now_ms - kInFlightMs));
  // The log forgets a removal after the usual retention, so such a file is only known to be that
  // old.
  const bool unmentioned_are_known = retain_ms <= usual_ms;
  VacuumResult result{.dry_run = options.dry_run};
  context.progress().Begin("Deleting files", 0);
  for (const storage::FileInfo& file : candidates) {
    const auto last_use = uses.Of(file.path);
    const bool expired = last_use
                             ? *last_use <= now_ms - retain_ms
                             : unmentioned_are_known &&
                                   file.modified_ms <= now_ms - std::max(retain_ms, kInFlightMs);
    if (!expired || uses.HasNamesakeAfter(file.path, now_ms - retain_ms)) continue;
    result.files.push_back(file.path);
    result.bytes += file.size;
  }
  const Status removed =
      RunTasks(options.dry_run ? 0 : result.files.size(),
               storage.is_remote() ? storage::kParallelRequests : 1, context.cancellation(),
               [&](int, size_t index) { return storage.Remove(result.files[index]); });
  if (IsKind(removed, ErrorKind::kCancelled))
    return Fail(ErrorKind::kCancelled, "interrupted; some unused files are left");
  ARROW_RETURN_NOT_OK(removed);
  if (!unmentioned_are_known) {
    context.Notice(
        "files that the log no longer mentions were kept; to retain files for this long, "
        "set delta.deletedFileRetentionDuration");
  }
  ARROW_ASSIGN_OR_RAISE(result.log_files, CleanLog(latest, now_ms, options.dry_run));
  return result;
}

}  // namespace lakefeed::delta
