#include "lakefeed/sync/lake/listing.h"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>

#include "lakefeed/core/parallel.h"
#include "lakefeed/delta/log/listing.h"
#include "lakefeed/history/format/old_folder.h"
#include "lakefeed/sync/plan/names.h"

namespace lakefeed::sync {
namespace {

Result<Names> Inside(storage::Storage& storage, const std::string& folder) {
  auto names = storage.List(folder);
  // A plain file cannot be listed.
  if (!names.ok() && !storage.is_remote() && !folder.empty() &&
      !std::filesystem::is_directory(storage.AbsoluteLocation() + "/" + folder)) {
    return Names();
  }
  return names;
}

struct Folder {
  std::string path;  ///< Empty for the root.
  db::TableName name;
};

/// Whether it is a table. If not, `inner` gets what is in it.
Result<bool> Explore(storage::Storage& root, const Folder& folder, std::vector<Folder>& inner) {
  ARROW_ASSIGN_OR_RAISE(const Names names, Inside(root, folder.path));
  if (Contains(names, delta::kLogFolder)) return true;
  if (Contains(names, history::OldFolder::kHistory)) {
    ARROW_ASSIGN_OR_RAISE(const auto own,
                          root.OpenAlike(LocationOf(root.AbsoluteLocation(), {}) + folder.path));
    ARROW_ASSIGN_OR_RAISE(const auto old, history::OldFolder::At(own));
    if (old) return true;
  }
  const db::TableName& outer = folder.name;
  const std::string schema = outer.schema.empty() ? outer.name : outer.schema + "." + outer.name;
  for (const std::string& name : names) {
    if (IsReservedFolder(name) || name == "lost+found") continue;
    inner.push_back({folder.path.empty() ? name : fmt::format("{}/{}", folder.path, name),
                     {schema, NameOfFolder(name)}});
  }
  return false;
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

Result<std::vector<db::ListedTable>> FindTables(const Endpoint& root,
                                                const Cancellation& cancellation) {
  ARROW_ASSIGN_OR_RAISE(const auto storage,
                        storage::OpenStorage(root.locator, root.storage_options));
  std::vector<db::ListedTable> tables;
  std::set<std::filesystem::path> seen;
  for (std::vector<Folder> level(1); !level.empty();) {
    // Links may lead to one folder twice, or round in a circle.
    std::erase_if(level, [&](const Folder& folder) {
      std::error_code ignored;
      return !storage->is_remote() &&
             !seen.insert(std::filesystem::weakly_canonical(
                              storage->AbsoluteLocation() + "/" + folder.path, ignored))
                  .second;
    });
    std::vector<Folder> next;
    std::mutex mutex;
    const int workers = storage->is_remote() ? storage::kParallelRequests : 1;
    ARROW_RETURN_NOT_OK(RunTasks(level.size(), workers, cancellation, [&](int, size_t index) {
      const Folder& folder = level[index];
      std::vector<Folder> inner;
      ARROW_ASSIGN_OR_RAISE(const bool is_table, Explore(*storage, folder, inner));
      const std::scoped_lock lock(mutex);
      if (is_table)
        tables.push_back({folder.name, folder.path.empty()
                                           ? root.locator
                                           : LocationOf(root.locator, {}) + folder.path});
      next.insert(next.end(), inner.begin(), inner.end());
      return Status::OK();
    }));
    level = std::move(next);
  }
  std::ranges::sort(tables, {}, &db::ListedTable::name);
  return tables;
}

}  // namespace lakefeed::sync
