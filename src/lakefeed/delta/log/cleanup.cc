#include "lakefeed/delta/log/cleanup.h"

#include <algorithm>
#include <set>

#include "lakefeed/core/calendar.h"
#include "lakefeed/delta/log/checkpoint_reader.h"
#include "lakefeed/delta/log/checkpoint_writer.h"
#include "lakefeed/delta/log/features.h"

namespace lakefeed::delta {
namespace {

constexpr int64_t kDayMs = 86'400'000;
constexpr int64_t kDefaultRetentionMs = 30 * kDayMs;

// A sidecar that is less than a day old may belong to a checkpoint that is still being written.
Status AddUnusedSidecars(storage::Storage& storage, const LogListing& listing, int64_t oldest_kept,
                         int64_t now_ms, Names& doomed) {
  ARROW_ASSIGN_OR_RAISE(auto sidecars,
                        storage.ListFiles(kSidecarFolder, [](const auto&) { return false; }));
  std::erase_if(sidecars, [&](const auto& file) { return file.modified_ms > now_ms - kDayMs; });
  if (sidecars.empty()) return Status::OK();
  std::set<std::string> used;
  for (const CheckpointFiles& checkpoint : listing.checkpoints) {
    if (checkpoint.version < oldest_kept) continue;
    ARROW_ASSIGN_OR_RAISE(const Names paths, SidecarsOf(storage, checkpoint));
    used.insert(paths.begin(), paths.end());
  }
  for (const storage::FileInfo& file : sidecars) {
    if (!used.contains(file.path)) doomed.push_back(file.path);
  }
  return Status::OK();
}

}  // namespace

Result<int64_t> CleanLog(const Table& table, int64_t now_ms, bool dry_run) {
  if (Lower(table.snapshot().Property("delta.enableExpiredLogCleanup").value_or("")) == "false")
    return 0;
  storage::Storage& storage = *table.storage();
  ARROW_ASSIGN_OR_RAISE(const auto retention_ms,
                        table.snapshot().DurationProperty("delta.logRetentionDuration"));
  ARROW_ASSIGN_OR_RAISE(const Names names, storage.List(kLogFolder));
  const LogListing listing = ParseListing(names);
  const CheckpointFiles* kept = nullptr;
  for (const CheckpointFiles& checkpoint : listing.checkpoints) {
    const auto time = table.CommitTimeMs(checkpoint.version);
    if (!time.ok()) continue;
    if (*time > now_ms - retention_ms.value_or(kDefaultRetentionMs) ||
        checkpoint.version > table.version())
      break;
    kept = &checkpoint;
  }
  if (kept == nullptr) return 0;
  // Oldest first, so that a writer who still finds its own version knows the next one is there.
  Names doomed;
  for (const std::string& name : names) {
    const auto version = ParseNumber<int64_t>(std::string_view(name).substr(0, name.find('.')));
    if (version && *version < kept->version)
      doomed.push_back(fmt::format("{}/{}", kLogFolder, name));
  }
  if (doomed.empty()) return 0;
  // What replaces the commits must be sound before they go.
  ARROW_RETURN_NOT_OK(table.AtVersion(kept->version));
  ARROW_RETURN_NOT_OK(AddUnusedSidecars(storage, listing, kept->version, now_ms, doomed));
  for (const std::string& path : doomed) {
    if (!dry_run) ARROW_RETURN_NOT_OK(storage.Remove(path));
  }
  return std::ssize(doomed);
}

Status CheckpointAndClean(const Table& table) {
  return CatchExceptions([&] {
    ARROW_RETURN_NOT_OK(CheckWritable(table.snapshot()));
    ARROW_RETURN_NOT_OK(WriteCheckpoint(*table.storage(), table.snapshot(), NowMillis()));
    return CleanLog(table, NowMillis()).status();
  });
}

Status TendLog(const Table& table) {
  // Cleaning lists the whole log, which in a store takes a request for each page.
  constexpr int64_t kCheckpointsPerRemoteCleaning = 10;
  const Snapshot& snapshot = table.snapshot();
  if (IsCheckpointDue(snapshot, table.storage()->is_remote() ? kCheckpointsPerRemoteCleaning : 1))
    return CheckpointAndClean(table);
  if (!IsCheckpointDue(snapshot)) return Status::OK();
  return CatchExceptions([&] {
    ARROW_RETURN_NOT_OK(CheckWritable(snapshot));
    return WriteCheckpoint(*table.storage(), snapshot, NowMillis());
  });
}

}  // namespace lakefeed::delta
