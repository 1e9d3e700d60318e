#include "lakefeed/history/load/current_table.h"

#include <algorithm>
#include <deque>
#include <filesystem>
#include <utility>

#include "lakefeed/delta/edit/definition.h"
#include "lakefeed/delta/maintain/optimize.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/history/load/mirror.h"
#include "lakefeed/history/views/current.h"
#include "lakefeed/storage/location.h"

namespace lakefeed::history {
namespace {

namespace fs = std::filesystem;

constexpr const char* kHistoryProperty = "lakefeed.currentOf";

std::string FullLocation(const storage::Storage& storage) {
  std::string location = storage.AbsoluteLocation();
  std::error_code ignored;
  if (!storage.is_remote()) location = fs::weakly_canonical(location, ignored);
  location.erase(location.find_last_not_of('/') + 1);
  return location;
}

/// Relative on a disk, so that the two tables can be moved together.
std::string PlaceOf(const storage::Storage& other, const storage::Storage& from) {
  if (other.is_remote() || from.is_remote()) return FullLocation(other);
  return fs::path(FullLocation(other)).lexically_relative(FullLocation(from));
}

std::string LocationAt(const std::string& place, const storage::Storage& from) {
  if (storage::IsRemote(place) || from.is_remote()) return place;
  return (fs::path(FullLocation(from)) / place).lexically_normal();
}

std::string ApplicationOf(const delta::Table& history) {
  return "lakefeed:history:" + history.snapshot().metadata.id;
}

bool BelongsTo(const delta::Table& table, const delta::Table& history) {
  return table.snapshot().Property(kHistoryProperty) ==
         PlaceOf(*history.storage(), *table.storage());
}

Status CheckMayWrite(const delta::Table& table, const delta::Table& history) {
  if (!table.snapshot().exists()) return delta::CheckFolderIsFree(table);
  if (BelongsTo(table, history) || table.snapshot().TxnVersion(ApplicationOf(history)))
    return Status::OK();
  return Fail(
      ErrorKind::kUsage,
      "{} is a Delta table, but not the current table of {}; choose another folder for that",
      table.location(), history.location());
}

class Follower {
 public:
  Follower(const Workspace& workspace, const HistoryTable& history)
      : workspace_(workspace), history_(history) {
    arrow::FieldVector fields;
    for (const auto& field : history.data_schema->fields())
      fields.push_back(arrow::field(field->name(), field->type()));
    schema_ = arrow::schema(std::move(fields));
  }

  Result<delta::Outcome> CatchUp(const delta::Table& table) const {
    const std::optional<int64_t> standing = StandingOf(table);
    if (!standing) return Rewrite(table);
    if (*standing > history_.table.version()) {
      // Either a later load was quicker, or the history was put back from a copy.
      ARROW_ASSIGN_OR_RAISE(const delta::Table latest, history_.table.Latest());
      if (latest.version() < *standing) return Rewrite(table);
      return delta::Outcome{table};
    }
    auto appended = AppendedSince(*standing);
    if (!appended || !table.schema()->Equals(*schema_)) return Rewrite(table);
    if (appended->empty()) return delta::Outcome{table};
    delta::Snapshot part = history_.table.snapshot().Header();
    part.files = std::move(*appended);
    HistoryTable news = history_;
    news.table = {history_.table.storage(), std::move(part)};
    auto outcome = Extend(table, news);
    // Those files may have been compacted and vacuumed since.
    if (IsKind(outcome.status(), ErrorKind::kNotFound)) return Rewrite(table);
    return outcome;
  }

 private:
  // The snapshot's `txn` is not enough: it outlives a RESTORE, and other writers' changes.
  std::optional<int64_t> StandingOf(const delta::Table& table) const {
    if (!BelongsTo(table, history_.table)) return std::nullopt;
    for (int64_t version = table.version(); version >= 0; --version) {
      const auto commit = table.ReadCommit(version);
      if (!commit.ok()) break;
      const auto txn =
          std::ranges::find(commit->txns, ApplicationOf(history_.table), &delta::Txn::app_id);
      if (txn != commit->txns.end()) return txn->version;
      if (commit->ChangesData()) break;
    }
    return std::nullopt;
  }

  /// Empty if anything but incremental loads has changed the current rows.
  std::optional<std::vector<delta::DataFile>> AppendedSince(int64_t version) const {
    std::vector<delta::DataFile> files;
    while (++version <= history_.table.version()) {
      const auto commit = history_.table.ReadCommit(version);
      if (!commit.ok()) return std::nullopt;
      if (!MayChangeCurrentRows(*commit)) continue;
      const Json& parameters = Member(commit->commit_info, "operationParameters");
      if (StringMember(parameters, "loadKind") != "incremental" || !commit->removes.empty())
        return std::nullopt;
      files.insert(files.end(), commit->adds.begin(), commit->adds.end());
    }
    return files;
  }

  delta::FileOptions FilesFor(const delta::Snapshot& table) const {
    delta::FileOptions files = delta::FileOptionsFor(table, workspace_.budget);
    files.stats.named = history_.settings.key;
    return files;
  }

  Result<delta::Outcome> Commit(delta::Transaction& transaction, const delta::Operation& operation,
                                const delta::CommitOptions& options = {}) const {
    transaction.NoteRead({});
    transaction.SetTxn(ApplicationOf(history_.table), history_.table.version());
    ARROW_ASSIGN_OR_RAISE(const delta::Table table,
                          transaction.Commit(operation, workspace_.context, options));
    const auto compacted = delta::CompactSmallFiles(table, FilesFor(table.snapshot()),
                                                    workspace_.budget, workspace_.context);
    return delta::Outcome{compacted.ok() ? compacted->table : table, true};
  }

  Status Copy(const CurrentRows& current, delta::Transaction& transaction) const {
    std::deque<delta::TableWriter> writers;
    for (int worker = 0; worker < workspace_.budget.workers(); ++worker)
      writers.emplace_back(transaction, FilesFor(transaction.planned()));
    workspace_.context.progress().Begin("Writing the current table", current.space.rows());
    ARROW_RETURN_NOT_OK(current.space.Scan(
        workspace_, history_.data_schema, [&](int worker, const BatchPtr& batch, int64_t first) {
          ARROW_ASSIGN_OR_RAISE(const BatchPtr live, current.KeepLive(batch, first));
          return writers[worker].Write(live);
        }));
    for (delta::TableWriter& writer : writers) ARROW_RETURN_NOT_OK(writer.Finish());
    return Status::OK();
  }

  Result<delta::Outcome> Rewrite(const delta::Table& table) const {
    ARROW_RETURN_NOT_OK(CheckMayWrite(table, history_.table));
    delta::Transaction transaction(table);
    delta::Snapshot wanted = transaction.planned();
    if (!wanted.exists() || !wanted.schema->Equals(*schema_)) wanted.schema = schema_;
    wanted.metadata.configuration[kHistoryProperty] =
        PlaceOf(*history_.table.storage(), *table.storage());
    ARROW_RETURN_NOT_OK(transaction.SetMetadata(std::move(wanted)));
    transaction.SetReplacesAll();
    ARROW_ASSIGN_OR_RAISE(const CurrentRows current, FindCurrentRows(workspace_, history_));
    ARROW_RETURN_NOT_OK(Copy(current, transaction));
    return Commit(transaction, {"WRITE", {{"mode", "Overwrite"}}});
  }

  /// `news` has only the rows that `table` has not seen.
  Result<delta::Outcome> Extend(const delta::Table& table, const HistoryTable& news) const {
    const Names& key = history_.settings.key;
    delta::Transaction transaction(table);
    if (key.empty()) {
      ARROW_ASSIGN_OR_RAISE(const CurrentRows all, AllRowsOf(news.table));
      ARROW_RETURN_NOT_OK(Copy(all, transaction));
      return Commit(transaction, {"WRITE", {{"mode", "Append"}}});
    }
    // A merge cannot match arrays.
    if (std::ranges::any_of(key, [&](const std::string& name) {
          return arrow::is_nested(schema_->GetFieldByName(name)->type()->id());
        })) {
      return Rewrite(table);
    }
    ARROW_ASSIGN_OR_RAISE(const CurrentRows newest, FindNewestRows(workspace_, news));
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr marked, WithDeletedFlag(*schema_));
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr stored,
                          delta::SelectFields(news.table.schema(), marked->field_names()));
    RowSpool source(workspace_.spill, marked);
    workspace_.context.progress().Begin("Merging into the current table", newest.space.rows());
    ARROW_RETURN_NOT_OK(
        newest.space.Scan(workspace_, stored, [&](int, const BatchPtr& batch, int64_t first) {
          ARROW_ASSIGN_OR_RAISE(const BatchPtr rows, newest.KeepLive(batch, first));
          if (rows->num_rows() == 0) return Status::OK();
          return source.Put(*arrow::RecordBatch::Make(marked, rows->num_rows(), rows->columns()))
              .status();
        }));
    ARROW_ASSIGN_OR_RAISE(
        const delta::CommitOptions options,
        MergeMarkedRows(workspace_, source, key, transaction, FilesFor(table.snapshot())));
    return Commit(transaction, {"MERGE"}, options);
  }

  const Workspace& workspace_;
  const HistoryTable& history_;
  SchemaPtr schema_;
};

}  // namespace

std::optional<std::string> HistoryOfCurrentTable(const delta::Table& table) {
  const auto place = table.snapshot().Property(kHistoryProperty);
  return place ? std::optional(LocationAt(*place, *table.storage())) : std::nullopt;
}

bool IsStillKept(const delta::Table& table) {
  const auto lists_it = [&]() -> Result<bool> {
    ARROW_ASSIGN_OR_RAISE(const auto storage,
                          table.storage()->OpenAlike(HistoryOfCurrentTable(table).value_or("")));
    ARROW_ASSIGN_OR_RAISE(delta::Table other, delta::Table::Open(storage));
    ARROW_ASSIGN_OR_RAISE(const HistoryTable history, HistoryTable::From(std::move(other)));
    return Contains(history.settings.current_tables, PlaceOf(*table.storage(), *storage));
  };
  return lists_it().ValueOr(false);
}

Result<std::string> ClaimCurrentTable(const delta::Table& history, const std::string& location,
                                      const StringMap& storage_options) {
  ARROW_ASSIGN_OR_RAISE(const auto storage, storage::OpenStorage(location, storage_options));
  const std::string own = FullLocation(*storage) + "/";
  const std::string other = FullLocation(*history.storage()) + "/";
  if (own.starts_with(other) || other.starts_with(own)) {
    return Fail(ErrorKind::kUsage,
                "the current table needs a folder of its own, beside the history's, and not {}",
                location);
  }
  ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::Table::OpenOrEmpty(storage));
  ARROW_RETURN_NOT_OK(CheckMayWrite(table, history));
  return PlaceOf(*storage, *history.storage());
}

Result<std::vector<delta::Table>> TendCurrentTables(const Workspace& workspace,
                                                    const HistoryTable& history,
                                                    const std::string& claimed) {
  const storage::Storage& own = *history.table.storage();
  const Follower follower(workspace, history);
  std::vector<delta::Table> tables;
  for (const std::string& place : history.settings.current_tables) {
    ARROW_ASSIGN_OR_RAISE(const auto storage, own.OpenAlike(LocationAt(place, own)));
    ARROW_ASSIGN_OR_RAISE(const delta::Table table, delta::Table::OpenOrEmpty(storage));
    if (place != claimed && !BelongsTo(table, history.table)) {
      if (table.snapshot().exists()) {
        workspace.context.Notice(
            fmt::format("{} was left alone, since it no longer names {} as its history",
                        table.location(), own.location()));
      }
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(
        const delta::Outcome outcome,
        delta::WithRetries(table, {}, workspace.context,
                           [&](const delta::Table& latest) { return follower.CatchUp(latest); }));
    tables.push_back(outcome.table);
  }
  return tables;
}

}  // namespace lakefeed::history
