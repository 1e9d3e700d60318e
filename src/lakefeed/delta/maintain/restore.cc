#include "lakefeed/delta/maintain/restore.h"

#include <unordered_set>
#include <utility>

#include "lakefeed/delta/scan/deletion_vector.h"

namespace lakefeed::delta {
namespace {

std::vector<DataFile> OnlyIn(const Snapshot& one, const Snapshot& other) {
  std::unordered_set<std::string> keys;
  for (const DataFile& file : other.files) keys.insert(file.Key());
  std::vector<DataFile> files = one.files;
  std::erase_if(files, [&](const DataFile& file) { return keys.contains(file.Key()); });
  return files;
}

Status CheckStillThere(const Table& old, const DataFile& file) {
  const auto vector =
      file.deletion_vector ? DeletionVectorPath(*file.deletion_vector) : std::nullopt;
  for (const std::string& path : {file.DecodedPath(), vector.value_or(file.DecodedPath())}) {
    const Status status = old.storage()->Stat(path).status();
    if (!IsKind(status, ErrorKind::kNotFound)) ARROW_RETURN_NOT_OK(status);
    if (status.ok()) continue;
    return Fail(ErrorKind::kFailed, "version {} cannot be restored, because {} has been vacuumed",
                old.version(), path);
  }
  return Status::OK();
}

// What describes the log itself, and not the rows, cannot go back.
bool DescribesTheLog(const std::string& property) {
  return property.starts_with("delta.inCommitTimestamp") ||
         property == "delta.enableInCommitTimestamps" ||
         property == "delta.columnMapping.maxColumnId";
}

}  // namespace

Result<Outcome> Restore(const Table& table, int64_t version, const CommitOptions& options,
                        Context& context) {
  ARROW_ASSIGN_OR_RAISE(const Table old, table.AtVersion(version));
  return WithRetries(table, options, context, [&](const Table& latest) -> Result<Outcome> {
    Metadata metadata = old.snapshot().metadata;
    std::erase_if(metadata.configuration,
                  [](const auto& property) { return DescribesTheLog(property.first); });
    for (const auto& property : latest.snapshot().metadata.configuration) {
      if (DescribesTheLog(property.first)) metadata.configuration.insert(property);
    }
    Transaction transaction(latest);
    transaction.RestoreMetadata(std::move(metadata), old.snapshot());
    transaction.NoteRead({});
    for (const DataFile& file : OnlyIn(old.snapshot(), latest.snapshot())) {
      ARROW_RETURN_NOT_OK(CheckStillThere(old, file));
      transaction.Add(file);
    }
    for (const DataFile& file : OnlyIn(latest.snapshot(), old.snapshot())) transaction.Remove(file);
    const int64_t added = std::ssize(transaction.actions().adds);
    const int64_t removed = std::ssize(transaction.actions().removes);
    Outcome outcome{
        latest, !transaction.empty(), {{"files_added", added}, {"files_removed", removed}}};
    if (transaction.empty()) return outcome;
    const Operation operation{"RESTORE",
                              {{"version", std::to_string(version)}},
                              {{"numRestoredFiles", added}, {"numRemovedFiles", removed}}};
    ARROW_ASSIGN_OR_RAISE(outcome.table, transaction.Commit(operation, context, options));
    return outcome;
  });
}

}  // namespace lakefeed::delta
