#include "lakefeed/delta/log/table.h"

#include <utility>

#include "lakefeed/delta/log/action_parser.h"
#include "lakefeed/delta/log/checkpoint_reader.h"
#include "lakefeed/delta/log/features.h"
#include "lakefeed/delta/log/listing.h"

namespace lakefeed::delta {
namespace {

Result<Actions> ReadActions(storage::Storage& storage, const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(std::string text, storage.Read(path));
  auto actions = ParseActions(std::move(text));
  ARROW_RETURN_NOT_OK(About(fmt::format("{} is damaged", path), actions.status()));
  return actions;
}

Result<Snapshot> ReadSnapshot(storage::Storage& storage, std::optional<int64_t> wanted) {
  ARROW_ASSIGN_OR_RAISE(const Names names, storage.List(kLogFolder));
  const LogListing listing = ParseListing(names);
  if (listing.LatestVersion() < 0) return Snapshot();
  const int64_t version = wanted.value_or(listing.LatestVersion());
  ARROW_ASSIGN_OR_RAISE(const LogSegment segment, SegmentFor(listing, version));
  Actions base;
  if (segment.checkpoint) {
    ARROW_ASSIGN_OR_RAISE(base, ReadCheckpoint(storage, *segment.checkpoint));
  }
  std::vector<Actions> commits;
  for (const std::string& path : segment.commit_paths) {
    ARROW_ASSIGN_OR_RAISE(commits.emplace_back(), ReadActions(storage, path));
  }
  ARROW_ASSIGN_OR_RAISE(Snapshot snapshot, Replay(std::move(base), std::move(commits), version));
  ARROW_RETURN_NOT_OK(CheckReadable(snapshot));
  return snapshot;
}

Result<Table> OpenAt(storage::StoragePtr storage, std::optional<int64_t> version) {
  auto snapshot = ReadSnapshot(*storage, version);
  ARROW_RETURN_NOT_OK(About(storage->location(), snapshot.status()));
  return Table(std::move(storage), std::move(*snapshot));
}

}  // namespace

Table::Table(storage::StoragePtr storage, Snapshot snapshot)
    : storage_(std::move(storage)), snapshot_(std::make_shared<Snapshot>(std::move(snapshot))) {}

Result<Table> Table::Open(std::string_view location, std::optional<int64_t> version) {
  ARROW_ASSIGN_OR_RAISE(auto storage, storage::OpenStorage(location));
  ARROW_ASSIGN_OR_RAISE(Table table, OpenAt(std::move(storage), version));
  if (table.snapshot().exists()) return table;
  return Fail(ErrorKind::kUsage, "there is no Delta table at {}; give the folder that holds {}",
              location, kLogFolder);
}

Result<Table> Table::OpenOrEmpty(storage::StoragePtr storage) {
  return OpenAt(std::move(storage), std::nullopt);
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
    entry["version"] = at;
  }
  return entries;
}

}  // namespace lakefeed::delta
