#include "lakefeed/history/care/companions.h"

#include <utility>

#include "lakefeed/delta/maintain/table_files.h"
#include "lakefeed/history/format/log_mark.h"
#include "lakefeed/history/index/manifest.h"
#include "lakefeed/history/load/current_table.h"
#include "lakefeed/history/takeover/latest_keys.h"

namespace lakefeed::history {
namespace {

/// Everything in `folder` but the file or folder `spared`.
Status Clear(storage::Storage& storage, const std::string& folder, const std::string& spared,
             Context& context) {
  ARROW_ASSIGN_OR_RAISE(const auto files, storage.ListFiles(folder, [&](const std::string& path) {
    return path != spared;
  }));
  Names paths;
  for (const storage::FileInfo& file : files) {
    if (file.path != spared) paths.push_back(file.path);
  }
  return delta::RemoveFiles(storage, paths, context.cancellation());
}

}  // namespace

void CarryLogMark(delta::Transaction& transaction, delta::Operation& operation) {
  std::optional<LogMark> mark = FindLogMark(transaction.base());
  if (!mark) return;
  mark->fingerprint.clear();
  StageLogMark(*mark, transaction, operation);
}

Result<std::vector<delta::Table>> TendCompanions(const Workspace& workspace,
                                                 const delta::Table& table) {
  if (!HasSettings(table.snapshot().metadata.configuration)) return std::vector<delta::Table>();
  ARROW_ASSIGN_OR_RAISE(const HistoryTable history, HistoryTable::From(table));
  ARROW_ASSIGN_OR_RAISE(std::vector<delta::Table> tables, TendCurrentTables(workspace, history));
  ARROW_ASSIGN_OR_RAISE(const auto folder, OldFolder::Around(*table.storage()));
  if (!folder || !history.settings.heritage) return tables;
  ARROW_RETURN_NOT_OK(LatestKeys(workspace, *folder, history).Tend(/*only_inserted=*/false));
  ARROW_ASSIGN_OR_RAISE(delta::Table keys, folder->TableAt(OldFolder::kLatestKeys));
  if (keys.snapshot().exists()) tables.push_back(std::move(keys));
  return tables;
}

Status DiscardCaches(const delta::Table& table, Context& context) {
  storage::Storage& storage = *table.storage();
  ARROW_RETURN_NOT_OK(Clear(storage, kCacheFolder, kCacheFolder + "/lease", context));
  if (storage.is_remote()) {
    ARROW_ASSIGN_OR_RAISE(const storage::StoragePtr local, storage.Cache());
    ARROW_RETURN_NOT_OK(Clear(*local, "", "", context));
  }
  ARROW_ASSIGN_OR_RAISE(const auto folder, OldFolder::Around(storage));
  if (!folder) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Names logged, folder->root().List(OldFolder::kLog));
  if (!logged.empty()) {
    context.Notice(
        fmt::format("sql2deltalake's log table beside {} was left as it is; the statements in it "
                    "can quote keys",
                    table.location()));
  }
  return Clear(folder->root(), "delta_load", OldFolder::kLatestKeys, context);
}

}  // namespace lakefeed::history
