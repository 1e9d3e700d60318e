#include "lakefeed/history/spread/prepared.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/random.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/delta/spread/shipping.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/index/sealed_text.h"
#include "lakefeed/history/spread/spread_index.h"

namespace lakefeed::history {
namespace {

std::string NotePath() { return kCacheFolder + "/prepared"; }

/// Null if there is none.
Result<Json> ReadNote(storage::Storage& storage) {
  const Result<std::string> text = storage.Read(NotePath());
  if (!IsKind(text.status(), ErrorKind::kNotFound)) ARROW_RETURN_NOT_OK(text.status());
  return ParseJson(Unsealed(text.ValueOr("")));
}

/// Whether the commit appends as many rows as the ticket's, with its time.
Result<bool> IsAppendOf(const delta::Table& latest, const delta::Actions& commit,
                        const Json& ticket) {
  int64_t rows = 0;
  for (const delta::DataFile& file : commit.adds) rows += file.LoggedRows().value_or(0);
  if (!commit.removes.empty() || rows == 0 || rows != IntMember(ticket, "rows")) return false;
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields,
                        delta::SelectFields(latest.schema(), {kTimestampColumn}));
  const delta::DataFile file = std::ranges::max(commit.adds, {}, &delta::DataFile::LoggedRows);
  ARROW_ASSIGN_OR_RAISE(const ReaderPtr batches, delta::ReadFile(latest, file, fields, Budget()));
  ARROW_ASSIGN_OR_RAISE(const BatchPtr first, batches->Next());
  return first && first->num_rows() > 0 &&
         As<arrow::TimestampArray>(*first->column(0)).Value(0) == IntMember(ticket, "timestamp");
}

/// What has become of the table since a load was prepared.
struct Sequel {
  bool landed = false;     ///< The first change of rows was the load's append.
  bool overtaken = false;  ///< There was another.
};

Result<Sequel> SequelOf(const delta::Table& latest, const Json& ticket) {
  const int64_t base = IntMember(ticket, "version").value_or(0);
  Sequel sequel{.overtaken = latest.snapshot().metadata.id != StringMember(ticket, "table")};
  for (int64_t version = base + 1; version <= latest.version() && !sequel.overtaken; ++version) {
    const Result<delta::Actions> commit = latest.ReadCommit(version);
    if (IsKind(commit.status(), ErrorKind::kNotFound)) return Sequel{.overtaken = true};
    ARROW_RETURN_NOT_OK(commit.status());
    if (!MayChangeCurrentRows(*commit)) continue;
    ARROW_ASSIGN_OR_RAISE(const bool is_ours,
                          sequel.landed ? false : IsAppendOf(latest, *commit, ticket));
    (is_ours ? sequel.landed : sequel.overtaken) = true;
  }
  return sequel;
}

Status Close(const delta::Table& latest, const Json& note, const Sequel& sequel) {
  if (sequel.landed && !sequel.overtaken && note.contains("index")) {
    ARROW_RETURN_NOT_OK(
        Publish(latest, StringsOf(Member(note, "key")), ParseManifest(note.at("index"))));
  }
  // Without the note, no reader starts on files that are about to go.
  ARROW_RETURN_NOT_OK(latest.storage()->Remove(NotePath()));
  ARROW_ASSIGN_OR_RAISE(const delta::Actions waiting, delta::FilesOf(note));
  for (const delta::DataFile& file : waiting.adds) {
    // The note is a file that others may be able to write.
    const std::string path = file.DecodedPath();
    const auto is_it = [&](const delta::DataFile& live) { return live.DecodedPath() == path; };
    if (!path.ends_with(".parquet") || path.starts_with('/') ||
        path.find("..") != std::string::npos ||
        std::ranges::any_of(latest.snapshot().files, is_it)) {
      continue;
    }
    ARROW_RETURN_NOT_OK(latest.storage()->Remove(path));
  }
  return Status::OK();
}

Result<Json> Examine(const Json& arguments, bool finish) {
  const Json& ticket = Member(arguments, "ticket");
  if (!StringMember(ticket, "id"))
    return Fail(ErrorKind::kUsage, "the option 'plan' is not one that prepare gave");
  ARROW_ASSIGN_OR_RAISE(const storage::StoragePtr storage, delta::ReceiveStorage(arguments));
  ARROW_ASSIGN_OR_RAISE(const delta::Table latest, delta::Table::Open(storage));
  ARROW_ASSIGN_OR_RAISE(const Json note, ReadNote(*storage));
  ARROW_ASSIGN_OR_RAISE(const Sequel sequel, SequelOf(latest, ticket));
  const bool is_noted = Member(note, "ticket") == ticket;
  const bool is_empty = IntMember(ticket, "rows") == 0;
  const bool is_done = is_empty || (sequel.landed && !(is_noted && sequel.overtaken));
  const bool waits = is_noted && !sequel.landed && !sequel.overtaken;
  if (finish && is_noted && !waits) ARROW_RETURN_NOT_OK(Close(latest, note, sequel));
  ARROW_ASSIGN_OR_RAISE(const delta::Table rows,
                        delta::ReceiveTable(storage, delta::ShipDefinition(latest.snapshot()),
                                            waits ? note.at("files") : ""));
  ARROW_ASSIGN_OR_RAISE(Json result, delta::ShipInParts(rows, "", kMaxSlices));
  const char* otherwise = is_done ? "landed" : "stale";
  result["state"] = waits || (is_empty && !finish) ? "waiting" : otherwise;
  return result;
}

}  // namespace

Result<Json> NotePrepared(const delta::Table& table, const Names& key, int64_t timestamp_micros,
                          const Handover& handover) {
  int64_t rows = 0;
  for (const delta::DataFile& file : handover.files) rows += file.LoggedRows().value_or(0);
  const Json ticket = {{"id", RandomUuid()},
                       {"table", table.snapshot().metadata.id},
                       {"version", table.version()},
                       {"timestamp", timestamp_micros},
                       {"rows", rows}};
  if (handover.files.empty()) return ticket;
  Json note = {{"ticket", ticket}, {"key", key}, {"files", delta::ShipFiles(handover.files)}};
  if (handover.index) note["index"] = ToJson(*handover.index);
  ARROW_RETURN_NOT_OK(
      table.storage()->Put(NotePath(), Sealed(DumpJson(note)), storage::Durability::kCache));
  return ticket;
}

Status SettlePrepared(const delta::Table& latest) {
  if (!latest.snapshot().exists()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Json note, ReadNote(*latest.storage()));
  if (!note.is_object()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Sequel sequel, SequelOf(latest, Member(note, "ticket")));
  return Close(latest, note, sequel);
}

Result<Json> InspectPrepared(const Json& arguments) { return Examine(arguments, /*finish=*/false); }

Result<Json> FinishPrepared(const Json& arguments) { return Examine(arguments, /*finish=*/true); }

}  // namespace lakefeed::history
