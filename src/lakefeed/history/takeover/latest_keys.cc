#include "lakefeed/history/takeover/latest_keys.h"

#include <deque>
#include <mutex>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/key_codec.h"
#include "lakefeed/delta/log/listing.h"
#include "lakefeed/delta/maintain/vacuum.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/delta/write/table_writer.h"
#include "lakefeed/history/index/join.h"

namespace lakefeed::history {
namespace {

constexpr const char* kHistoryId = "historyId";
constexpr const char* kHistoryVersion = "historyVersion";
constexpr size_t kMaxDifferences = 10'000;
// Each extension adds a file, which only a rewrite merges.
constexpr size_t kMaxFiles = 200;

/// An entry for each row, whose key is all that the row has in `read`, in the types of `fields`.
Result<EntrySetPtr> WholeRows(const Workspace& workspace, const CurrentRows& rows,
                              const SchemaPtr& read, const arrow::Schema& fields) {
  EntrySetBuilder entries(workspace);
  ARROW_RETURN_NOT_OK(
      rows.space.Scan(workspace, read, [&](int worker, const BatchPtr& batch, int64_t first) {
        ARROW_ASSIGN_OR_RAISE(const BatchPtr live, rows.KeepLive(batch, first));
        arrow::ArrayVector columns;
        for (int i = 0; i < fields.num_fields(); ++i) {
          ARROW_ASSIGN_OR_RAISE(const Converted column,
                                Convert(live->column(i), fields.field(i)->type()));
          columns.push_back(column.values);
        }
        const EncodedKeys encoded(columns, live->num_rows());
        for (int64_t row = 0; row < live->num_rows(); ++row) {
          ARROW_RETURN_NOT_OK(entries[worker].Add({.key = encoded[row]}));
        }
        return Status::OK();
      }));
  return entries.Finish();
}

}  // namespace

LatestKeys::LatestKeys(const Workspace& workspace, const OldFolder& folder,
                       const HistoryTable& history)
    : workspace_(workspace),
      folder_(folder),
      history_(history),
      delta_column_(history.settings.heritage.value_or(Heritage()).delta_column) {
  Names names = history.settings.key;
  if (!Contains(names, delta_column_)) names.push_back(delta_column_);
  arrow::FieldVector stored;
  arrow::FieldVector plain;
  for (const std::string& name : names) {
    const auto field = history.data_schema->GetFieldByName(name);
    if (!field) continue;
    stored.push_back(field);
    plain.push_back(arrow::field(name, field->type()));
  }
  stored_fields_ = arrow::schema(std::move(stored));
  fields_ = arrow::schema(std::move(plain));
}

bool LatestKeys::IsInStep(const delta::Table& keys, int64_t version) const {
  if (!keys.snapshot().exists() || !keys.schema()->Equals(*fields_)) return false;
  const Json info = keys.ReadCommit(keys.version()).ValueOr(delta::Actions()).commit_info;
  const Json& noted = Member(info, "operationParameters");
  const auto made_from = ParseNumber<int64_t>(StringMember(noted, kHistoryVersion).value_or(""));
  const delta::Table& table = history_.table;
  if (StringMember(noted, kHistoryId) != table.snapshot().metadata.id || !made_from ||
      *made_from > version) {
    return false;
  }
  for (; version > *made_from; --version) {
    const auto commit = table.ReadCommit(version);
    if (!commit.ok() || MayChangeCurrentRows(*commit)) return false;
  }
  return true;
}

Result<delta::Table> LatestKeys::Write(const delta::Table& keys, const CurrentRows& current,
                                       bool replace) const {
  delta::Transaction transaction(keys);
  delta::Snapshot wanted = transaction.planned();
  if (!wanted.exists() || !wanted.schema->Equals(*fields_)) wanted.schema = fields_;
  ARROW_RETURN_NOT_OK(transaction.SetMetadata(std::move(wanted)));
  if (replace) transaction.SetReplacesAll();
  std::deque<delta::TableWriter> writers;
  for (int worker = 0; worker < workspace_.budget.workers(); ++worker)
    writers.emplace_back(transaction, delta::FileOptionsFor(keys.snapshot(), workspace_.budget));
  workspace_.context.progress().Begin("Writing latest_pk_version", current.space.rows());
  ARROW_RETURN_NOT_OK(current.space.Scan(
      workspace_, stored_fields_, [&](int worker, const BatchPtr& batch, int64_t first) {
        ARROW_ASSIGN_OR_RAISE(const BatchPtr live, current.KeepLive(batch, first));
        return live->num_rows() == 0 ? Status::OK() : writers[worker].Write(live);
      }));
  for (delta::TableWriter& writer : writers) ARROW_RETURN_NOT_OK(writer.Finish());
  const delta::Operation operation{"WRITE",
                                   {{"mode", replace ? "Overwrite" : "Append"},
                                    {kHistoryId, history_.table.snapshot().metadata.id},
                                    {kHistoryVersion, std::to_string(history_.table.version())}}};
  return transaction.Commit(operation, workspace_.context);
}

Status LatestKeys::Rewrite(const delta::Table& keys) const {
  ARROW_ASSIGN_OR_RAISE(const CurrentRows current, FindCurrentRows(workspace_, history_));
  ARROW_ASSIGN_OR_RAISE(const delta::Table written, Write(keys, current, /*replace=*/true));
  // Each time leaves a whole copy behind.
  const Status cleaned = delta::Vacuum(written, {}, workspace_.context).status();
  if (!cleaned.ok())
    workspace_.context.Notice("latest_pk_version was not vacuumed: " + cleaned.message());
  return Status::OK();
}

Status LatestKeys::Extend(const delta::Table& keys) const {
  const delta::Table& table = history_.table;
  ARROW_ASSIGN_OR_RAISE(delta::Actions commit, table.ReadCommit(table.version()));
  delta::Snapshot part = table.snapshot();
  part.files = std::move(commit.adds);
  ARROW_ASSIGN_OR_RAISE(const CurrentRows added, AllRowsOf({table.storage(), std::move(part)}));
  return Write(keys, added, /*replace=*/false).status();
}

Status LatestKeys::Tend(bool only_inserted) const {
  if (fields_->num_fields() == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const delta::Table keys, folder_.TableAt(OldFolder::kLatestKeys));
  const int64_t version = history_.table.version();
  if ((delta_column_.empty() && !keys.snapshot().exists()) || IsInStep(keys, version))
    return Status::OK();
  const bool extends =
      only_inserted && keys.snapshot().files.size() < kMaxFiles && IsInStep(keys, version - 1);
  return extends ? Extend(keys) : Rewrite(keys);
}

Status LatestKeys::Repair() const {
  ARROW_ASSIGN_OR_RAISE(const auto storage, folder_.Part(OldFolder::kLatestKeys));
  const Status opened = delta::Table::OpenOrEmpty(storage).status();
  ARROW_RETURN_NOT_OK(workspace_.context.cancellation().Check());
  if (!opened.ok() && !IsKind(opened, ErrorKind::kUnavailable)) {
    ARROW_ASSIGN_OR_RAISE(const auto files,
                          storage->ListFiles(delta::kLogFolder, [](const auto&) { return true; }));
    for (const storage::FileInfo& file : files) ARROW_RETURN_NOT_OK(storage->Remove(file.path));
  }
  ARROW_ASSIGN_OR_RAISE(const delta::Table keys, delta::Table::OpenOrEmpty(storage));
  return Rewrite(keys);
}

Result<std::pair<BatchPtr, BatchPtr>> LatestKeys::Differences() const {
  ARROW_ASSIGN_OR_RAISE(const CurrentRows current, FindCurrentRows(workspace_, history_));
  ARROW_ASSIGN_OR_RAISE(const EntrySetPtr derived,
                        WholeRows(workspace_, current, stored_fields_, *fields_));
  auto kept = [&]() -> Result<EntrySetPtr> {
    ARROW_ASSIGN_OR_RAISE(auto storage, folder_.Part(OldFolder::kLatestKeys));
    ARROW_ASSIGN_OR_RAISE(const delta::Table keys, delta::Table::Open(std::move(storage)));
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr read,
                          delta::SelectFields(keys.schema(), fields_->field_names()));
    ARROW_ASSIGN_OR_RAISE(const CurrentRows all, AllRowsOf(keys));
    return WholeRows(workspace_, all, read, *fields_);
  }();
  ARROW_RETURN_NOT_OK(workspace_.context.cancellation().Check());
  if (IsKind(kept.status(), ErrorKind::kUnavailable)) return kept.status();
  // A table that cannot be read gives its users no row.
  const EntrySetPtr rows = kept.ValueOr(std::make_shared<EntrySet>(workspace_.spill));
  std::mutex mutex;
  Names extra;
  Names missing;
  ARROW_RETURN_NOT_OK(
      ForEachPartition(workspace_, {{&derived, 1}, rows.get()}, [&](const Partition& part) {
        ARROW_RETURN_NOT_OK(part.Probe(*rows, [](const Entry&, KeyTable::Slot& slot) {
          ++slot.seen;
          return Status::OK();
        }));
        const std::scoped_lock lock(mutex);
        for (const KeyTable::Slot& slot : part.table().slots()) {
          if (slot.known && slot.seen == 1) continue;
          Names& side = slot.seen == 0 ? missing : extra;
          if (side.size() < kMaxDifferences) side.emplace_back(part.table().KeyOf(slot));
        }
        return Status::OK();
      }));
  std::pair<BatchPtr, BatchPtr> differences;
  ARROW_ASSIGN_OR_RAISE(differences.first, DecodeKeys(extra, fields_));
  ARROW_ASSIGN_OR_RAISE(differences.second, DecodeKeys(missing, fields_));
  return differences;
}

}  // namespace lakefeed::history
