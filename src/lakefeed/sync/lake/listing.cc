#include "lakefeed/sync/lake/listing.h"

#include <algorithm>
#include <filesystem>
#include <mutex>

#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/log/listing.h"
#include "lakefeed/storage/storage.h"
#include "lakefeed/sync/plan/names.h"

namespace lakefeed::sync {
namespace {

Result<Names> Inside(storage::Storage& storage, const std::string& folder) {
  auto names = storage.List(folder);
  // A plain file cannot be listed.
  if (!names.ok() && !storage.is_remote() && !folder.empty() &&
      std::filesystem::is_regular_file(storage.AbsoluteLocation() + "/" + folder)) {
    return Names();
  }
  return names;
}

}  // namespace

Result<db::TableList> ListLake(const Endpoint& lake,
                               const std::function<bool(const db::TableName&)>& wanted,
                               const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const auto root, storage::OpenStorage(lake.locator, lake.storage_options));
  db::TableList list;
  std::vector<std::pair<db::TableName, std::string>> candidates;
  ARROW_ASSIGN_OR_RAISE(const Names folders, Inside(*root, ""));
  for (const std::string& folder : folders) {
    if (IsReservedFolder(folder)) continue;
    const std::string name = NameOfFolder(folder);
    list.schemas.push_back(name);
    if (wanted({"", name})) candidates.push_back({{"", name}, folder});
    if (!wanted({name, ""})) continue;
    ARROW_ASSIGN_OR_RAISE(const Names inner, Inside(*root, folder));
    if (Contains(inner, delta::kLogFolder)) continue;
    for (const std::string& table : inner) {
      const db::TableName full{name, NameOfFolder(table)};
      if (!IsReservedFolder(table) && wanted(full))
        candidates.emplace_back(full, fmt::format("{}/{}", folder, table));
    }
  }
  std::mutex mutex;
  const int workers = root->is_remote() ? storage::kParallelRequests : 1;
  ARROW_RETURN_NOT_OK(RunTasks(candidates.size(), workers, cancellation, [&](int, size_t index) {
    const auto& [name, path] = candidates[index];
    ARROW_ASSIGN_OR_RAISE(const Names files, Inside(*root, path));
    const std::scoped_lock lock(mutex);
    if (Contains(files, delta::kLogFolder))
      list.tables.push_back({name, LocationOf(lake.locator, {}) + path});
    return Status::OK();
  }));
  std::ranges::sort(list.tables, {}, &db::ListedTable::name);
  return list;
}

}  // namespace lakefeed::sync
