#include "lakefeed/history/load/resume.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "lakefeed/delta/log/action_json.h"
#include "lakefeed/delta/log/action_parser.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/index/reconcile.h"
#include "lakefeed/history/index/sealed_text.h"
#include "lakefeed/history/load/rebuild.h"

namespace lakefeed::history {
namespace {

// A load that fails again and again must not fill the disk.
constexpr size_t kMaxCopies = 2;

/// A note is named after the path of its file.
std::string NotePath(const std::string& file = "") {
  return kCacheFolder + "/resume/" + PercentEncode(file);
}

// A note is a file that others may be able to write.
bool IsDataFile(const std::string& path) {
  const size_t slash = path.find('/');
  const bool in_month = path.starts_with(kLoadMonthColumn + "=") && slash == path.rfind('/');
  return (slash == std::string::npos || in_month) && path.substr(slash + 1).starts_with("part-");
}

bool IsResumable(const Session& session) {
  return !session.history && !session.plan.key.empty() && !session.plan.settings.mirror &&
         !session.options.dry_run;
}

/// Equal for loads that read one table of one server, and store its rows alike.
std::string PlanDigest(const Session& session) {
  const Json parts = {session.source->moment().lineage, WithSettings({}, session.plan.settings),
                      session.plan.table_schema->ToString()};
  return Checksum(DumpJson(parts));
}

Json ReadNote(storage::Storage& storage, const std::string& name) {
  return ParseJson(Unsealed(storage.Read(NotePath(name)).ValueOr("")));
}

size_t CountPartialCopies(storage::Storage& storage) {
  std::set<int64_t> timestamps;
  for (const std::string& name : NotedFiles(storage).ValueOr(Names())) {
    if (const auto micros = IntMember(ReadNote(storage, name), "timestamp"))
      timestamps.insert(*micros);
  }
  return timestamps.size();
}

using FilesByTimestamp = std::map<int64_t, std::vector<delta::DataFile>>;

Result<FilesByTimestamp> ReadNotes(const Session& session) {
  storage::Storage& storage = *session.table.storage();
  const std::string plan = PlanDigest(session);
  FilesByTimestamp copies;
  ARROW_ASSIGN_OR_RAISE(const Names names, NotedFiles(storage));
  for (const std::string& name : names) {
    const Json note = ReadNote(storage, name);
    if (StringMember(note, "plan") != plan) continue;
    ARROW_ASSIGN_OR_RAISE(delta::Actions actions,
                          delta::ParseActions(StringMember(note, "action").value_or("")));
    for (delta::DataFile& file : actions.adds) {
      const auto found = storage.Stat(file.DecodedPath());
      if (!found.ok() || found->size != file.size) continue;
      copies[IntMember(note, "timestamp").value_or(0)].push_back(std::move(file));
    }
  }
  return copies;
}

int64_t TotalBytes(const FilesByTimestamp::value_type& copy) {
  int64_t bytes = 0;
  for (const delta::DataFile& file : copy.second) bytes += file.size;
  return bytes;
}

Result<PartialCopy> Examine(const Session& session, int64_t timestamp_micros,
                            std::vector<delta::DataFile> files) {
  const Plan& plan = session.plan;
  const delta::Table table(session.table.storage(), {.schema = plan.table_schema, .files = files});
  ARROW_ASSIGN_OR_RAISE(const CurrentRows rows, AllRowsOf(table));
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr entries,
                        HashCurrentRows(session, plan.data_schema, rows));
  // The load may have been stopped by a repeated key, and no correction could undo one.
  ARROW_ASSIGN_OR_RAISE(Differences unique, Reconcile(session.workspace, {}, *entries,
                                                      {.key_fields = plan.key_schema}));
  PartialCopy copy{std::move(files), {.facts = {.last_timestamp_micros = timestamp_micros}}};
  copy.index.Add(std::move(unique.updates));
  session.workspace.context.Notice(fmt::format("resumed an interrupted load, keeping {} in {}",
                                               Counted(rows.space.rows(), "row"),
                                               Counted(std::ssize(copy.files), "file")));
  return copy;
}

}  // namespace

Result<std::optional<PartialCopy>> FindPartialCopy(const Session& session) {
  if (!IsResumable(session)) return std::nullopt;
  FilesByTimestamp copies = ReadNotes(session).ValueOr(FilesByTimestamp());
  while (!copies.empty()) {
    auto largest = copies.extract(std::ranges::max_element(copies, {}, TotalBytes));
    auto copy = Examine(session, largest.key(), std::move(largest.mapped()));
    if (copy.ok()) return std::move(*copy);
    ARROW_RETURN_NOT_OK(session.workspace.context.cancellation().Check());
    session.workspace.context.Notice("an interrupted load could not be resumed: " +
                                     copy.status().message());
  }
  return std::nullopt;
}

std::function<void(const delta::DataFile&)> FileNoter(const Session& session,
                                                      delta::Transaction& transaction,
                                                      int64_t timestamp_micros) {
  if (!IsResumable(session) || CountPartialCopies(*session.table.storage()) >= kMaxCopies)
    return nullptr;
  return [&transaction, timestamp_micros, plan = PlanDigest(session)](const delta::DataFile& file) {
    const Json note = {{"plan", plan},
                       {"timestamp", timestamp_micros},
                       {"action", delta::FormatActions({.adds = {file}})}};
    // A note that reports a failure may still have landed.
    transaction.KeepFile(file);
    std::ignore = transaction.base().storage()->Put(
        NotePath(file.DecodedPath()), Sealed(DumpJson(note)), storage::Durability::kCache);
  };
}

Result<Names> NotedFiles(storage::Storage& storage) {
  ARROW_ASSIGN_OR_RAISE(Names names, storage.List(NotePath()));
  for (std::string& name : names) name = DecodedUrl(name);
  return names;
}

Status DiscardNotes(const storage::StoragePtr& storage, bool of_refused_rows) {
  ARROW_ASSIGN_OR_RAISE(const Names names, NotedFiles(*storage));
  if (names.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::Table::OpenOrEmpty(storage));
  const delta::Snapshot& snapshot = table.snapshot();
  if (!snapshot.exists() && !of_refused_rows) return Status::OK();
  for (const std::string& name : names) {
    const auto lists_it = [&](const std::vector<delta::DataFile>& files) {
      return std::ranges::find(files, name, &delta::DataFile::DecodedPath) != files.end();
    };
    if (IsDataFile(name) && !lists_it(snapshot.files) && !lists_it(snapshot.tombstones)) {
      ARROW_RETURN_NOT_OK(storage->Remove(name));
    }
    ARROW_RETURN_NOT_OK(storage->Remove(NotePath(name)));
  }
  return Status::OK();
}

}  // namespace lakefeed::history
