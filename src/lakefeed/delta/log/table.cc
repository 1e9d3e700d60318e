#include "lakefeed/delta/log/table.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/calendar.h"
#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/log/action_parser.h"
#include "lakefeed/delta/log/checkpoint_reader.h"
#include "lakefeed/delta/log/commit_info.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/log/listing.h"

namespace lakefeed::delta {
namespace {

/// Finds a line that is over the limit without holding the file in memory.
Status CheckLineLengths(storage::Storage& storage, const std::string& path) {
  constexpr int64_t kMaxActionBytes = 256 * kMiB;
  const auto info = storage.Stat(path);
  if (!info.ok() || info->size <= kMaxActionBytes) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const storage::InputPtr file, storage.Open(path));
  int64_t line_start = 0;
  for (int64_t at = 0; at < info->size; at += kMiB) {
    ARROW_ASSIGN_OR_RAISE(const auto block, file->ReadAt(at, kMiB));
    const size_t newline = std::string_view(*block).rfind('\n');
    if (newline != std::string_view::npos) line_start = at + static_cast<int64_t>(newline);
    if (at - line_start <= kMaxActionBytes) continue;
    return Fail(ErrorKind::kFailed,
                "{} is damaged: a line is over the limit of 256 MiB for one action", path);
  }
  return Status::OK();
}

Result<Actions> ReadActions(storage::Storage& storage, const std::string& path) {
  // In a store, asking for the size would double the requests.
  if (!storage.is_remote()) ARROW_RETURN_NOT_OK(CheckLineLengths(storage, path));
  ARROW_ASSIGN_OR_RAISE(std::string text, storage.Read(path));
  auto actions = ParseActions(std::move(text));
  ARROW_RETURN_NOT_OK(About(fmt::format("{} is damaged", path), actions.status()));
  return actions;
}

Result<Snapshot> Advance(storage::Storage& storage, Actions base, const Names& commit_paths,
                         int64_t version) {
  constexpr size_t kCommitsPerWorker = 8;
  std::vector<Actions> commits(commit_paths.size());
  const int workers = storage.is_remote()
                          ? storage::kParallelRequests
                          : std::min(Budget().workers(),
                                     static_cast<int>(1 + (commits.size() / kCommitsPerWorker)));
  ARROW_RETURN_NOT_OK(RunTasks(commits.size(), workers, Cancellation(), [&](int, size_t index) {
    return ReadActions(storage, commit_paths[index]).Value(&commits[index]);
  }));
  ARROW_ASSIGN_OR_RAISE(Snapshot snapshot, Replay(std::move(base), std::move(commits), version));
  ARROW_RETURN_NOT_OK(CheckReadable(snapshot));
  return snapshot;
}

Result<LogListing> ListFrom(storage::Storage& storage, int64_t version) {
  return storage.ListNumbered(kLogFolder, VersionPrefix(version)).Map(ParseListing);
}

// A store lists a page at a time, so it starts at the last checkpoint. The pointer is only a hint.
Result<LogListing> ListLog(storage::Storage& storage, std::optional<int64_t> wanted) {
  const auto pointer = storage.is_remote() ? storage.Read(kCheckpointPointer) : std::string();
  if (!IsKind(pointer.status(), ErrorKind::kNotFound)) ARROW_RETURN_NOT_OK(pointer.status());
  const int64_t last = IntMember(ParseJson(pointer.ValueOr("")), "version").value_or(0);
  if (last > 0 && wanted.value_or(last) >= last) {
    ARROW_ASSIGN_OR_RAISE(LogListing listing, ListFrom(storage, last));
    if (SegmentFor(listing, wanted.value_or(listing.LatestVersion())).ok()) return listing;
  }
  return storage.List(kLogFolder).Map(ParseListing);
}

Result<Snapshot> ReadSnapshot(storage::Storage& storage, std::optional<int64_t> wanted) {
  ARROW_ASSIGN_OR_RAISE(const LogListing listing, ListLog(storage, wanted));
  if (listing.LatestVersion() < 0) return Snapshot();
  const int64_t version = wanted.value_or(listing.LatestVersion());
  ARROW_ASSIGN_OR_RAISE(const LogSegment segment, SegmentFor(listing, version));
  Actions base;
  if (segment.checkpoint) {
    ARROW_ASSIGN_OR_RAISE(base, ReadCheckpoint(storage, *segment.checkpoint));
  }
  return Advance(storage, std::move(base), segment.commit_paths, version);
}

Result<Table> OpenAt(storage::StoragePtr storage, std::optional<int64_t> version) {
  auto snapshot = ReadSnapshot(*storage, version);
  ARROW_RETURN_NOT_OK(About(storage->location(), snapshot.status()));
  return Table(std::move(storage), std::move(*snapshot));
}

}  // namespace

Table::Table(storage::StoragePtr storage, Snapshot snapshot)
    : storage_(std::move(storage)),
      snapshot_(std::make_shared<Snapshot>(std::move(snapshot))),
      opened_ms_(NowMillis()) {}

Result<Table> Table::Open(std::string_view location, std::optional<int64_t> version) {
  ARROW_ASSIGN_OR_RAISE(auto storage, storage::OpenStorage(location));
  return Open(std::move(storage), version);
}

Result<Table> Table::Open(storage::StoragePtr storage, std::optional<int64_t> version) {
  ARROW_ASSIGN_OR_RAISE(Table table, OpenAt(std::move(storage), version));
  if (table.snapshot().exists()) return table;
  return Fail(ErrorKind::kUsage, "there is no Delta table at {}; give the folder that holds {}",
              table.location(), kLogFolder);
}

Result<Table> Table::OpenOrEmpty(storage::StoragePtr storage) {
  return OpenAt(std::move(storage), std::nullopt);
}

Result<Table> Table::AtVersion(int64_t version) const { return OpenAt(storage_, version); }

Result<Table> Table::Latest() const {
  if (!snapshot_->exists()) return OpenOrEmpty(storage_);
  // If our own commit is gone or newer than we are, the log was cleaned or the table made anew.
  // Stores round its time down to a second.
  const int64_t rounding_ms = storage_->is_remote() ? 1000 : 0;
  const auto own = storage_->Stat(CommitPath(version()));
  if (!own.ok() || own->modified_ms + rounding_ms > opened_ms_) return OpenOrEmpty(storage_);
  ARROW_ASSIGN_OR_RAISE(const LogListing listing, ListFrom(*storage_, version()));
  const int64_t latest = listing.LatestVersion();
  if (latest < version()) return OpenOrEmpty(storage_);
  if (latest == version()) return *this;
  Names paths;
  for (int64_t next = version() + 1; next <= latest; ++next) paths.push_back(CommitPath(next));
  auto snapshot = Advance(*storage_, snapshot_->ToActions(), paths, latest);
  if (!snapshot.ok()) return OpenOrEmpty(storage_);
  return Table(storage_, std::move(*snapshot));
}

Result<int64_t> Table::CommitTimeMs(int64_t version) const {
  const int64_t since =
      ParseNumber<int64_t>(
          snapshot_->Property("delta.inCommitTimestampEnablementVersion").value_or(""))
          .value_or(0);
  if (snapshot_->PropertyIsTrue("delta.enableInCommitTimestamps") && version >= since) {
    ARROW_ASSIGN_OR_RAISE(const Actions commit, ReadCommit(version));
    if (const auto time = IntMember(commit.commit_info, "inCommitTimestamp")) return *time;
  }
  ARROW_ASSIGN_OR_RAISE(const storage::FileInfo file, storage_->Stat(CommitPath(version)));
  return file.modified_ms;
}

// Going backwards, a copied log whose old files have new times still gives the right answer.
Result<int64_t> Table::VersionAtTime(int64_t micros) const {
  for (int64_t at = version(); at >= 0; --at) {
    const auto time = CommitTimeMs(at);
    if (IsKind(time.status(), ErrorKind::kNotFound)) break;
    ARROW_RETURN_NOT_OK(time.status());
    if (*time <= FloorDivide(micros, 1000)) return at;
  }
  return Fail(ErrorKind::kUsage, "{} has no version as old as {}; see its history", location(),
              FormatInstant(micros));
}

Result<Actions> Table::ReadCommit(int64_t version) const {
  return ReadActions(*storage_, CommitPath(version));
}

Result<std::vector<Json>> Table::History(std::optional<int64_t> limit) const {
  std::vector<Json> entries;
  for (int64_t at = version(); at >= 0 && std::ssize(entries) < limit.value_or(INT64_MAX); --at) {
    const auto commit = ReadCommit(at);
    if (IsKind(commit.status(), ErrorKind::kNotFound)) break;
    ARROW_RETURN_NOT_OK(commit.status());
    Json& entry = entries.emplace_back(Json{{"version", at}});
    if (commit->commit_info.is_object()) entry.update(commit->commit_info);
    entry.erase(kCopyNoteMember);
    entry["version"] = at;
  }
  return entries;
}

}  // namespace lakefeed::delta
