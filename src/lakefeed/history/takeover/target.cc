#include "lakefeed/history/takeover/target.h"

#include <utility>

#include "lakefeed/core/outage.h"
#include "lakefeed/delta/log/listing.h"
#include "lakefeed/delta/perform.h"
#include "lakefeed/storage/options.h"

namespace lakefeed::history {
namespace {

Result<Target> HistoryIn(OldFolder folder) {
  ARROW_ASSIGN_OR_RAISE(auto storage, folder.Part(OldFolder::kHistory));
  return Target{std::move(storage), std::move(folder)};
}

}  // namespace

Result<Target> FindTarget(const std::string& location, const StringMap& storage_options) {
  ARROW_ASSIGN_OR_RAISE(auto storage, storage::OpenStorage(location, storage_options));
  ARROW_ASSIGN_OR_RAISE(std::optional<OldFolder> folder, OldFolder::At(storage));
  if (folder) return HistoryIn(std::move(*folder));
  ARROW_ASSIGN_OR_RAISE(folder, OldFolder::Around(*storage));
  return Target{std::move(storage), std::move(folder)};
}

Result<Target> FindTarget(const LoadOptions& options) {
  if (!options.drop_in) return FindTarget(options.target, options.storage_options);
  ARROW_ASSIGN_OR_RAISE(auto root, storage::OpenStorage(options.target, options.storage_options));
  ARROW_ASSIGN_OR_RAISE(const Names log, root->List(delta::kLogFolder));
  if (log.empty()) return HistoryIn(OldFolder(std::move(root)));
  return Fail(ErrorKind::kUsage,
              "{} is a Delta table itself; the destination is the folder that has delta/ in it",
              root->location());
}

Result<delta::Table> OpenTarget(Json arguments) {
  auto table = delta::OpenTable(arguments);
  if (!IsKind(table.status(), ErrorKind::kUsage)) return table;
  Arguments in(arguments);
  const std::string location = in.Text("target").value_or("");
  const auto target = FindTarget(location, storage::TakeOptions(in));
  if (IsOutageOrStop(target.status())) return target.status();
  if (!target.ok() || !target->folder) return table;
  arguments["target"] = target->storage->location();
  return delta::OpenTable(arguments);
}

}  // namespace lakefeed::history
