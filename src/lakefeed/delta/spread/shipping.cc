#include "lakefeed/delta/spread/shipping.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/budget.h"
#include "lakefeed/delta/log/action_json.h"
#include "lakefeed/delta/log/action_parser.h"
#include "lakefeed/delta/scan/pruning.h"
#include "lakefeed/storage/options.h"

namespace lakefeed::delta {
namespace {

int64_t BytesOf(std::span<const DataFile> files) {
  int64_t bytes = 0;
  for (const DataFile& file : files) bytes += file.size;
  return bytes;
}

}  // namespace

Result<Json> ShipStorage(const storage::Storage& storage) {
  for (const auto& [name, value] : storage.opened_with()) {
    if (!value.starts_with("python:")) continue;
    return Fail(ErrorKind::kUsage,
                "the object in the storage option '{}' cannot be sent to executors; give a token "
                "or a key, or let them sign in by themselves",
                name);
  }
  return Json{{"target", storage.AbsoluteLocation()}, {"storage_options", storage.opened_with()}};
}

Result<storage::StoragePtr> ReceiveStorage(const Json& object) {
  Arguments in(object);
  return storage::OpenStorage(in.Text("target").value_or(""), storage::TakeOptions(in));
}

std::string ShipDefinition(const Snapshot& snapshot) {
  if (snapshot.metadata.schema_string.empty()) return "";
  return FormatActions(
      {.protocol = snapshot.protocol, .metadata = snapshot.metadata, .domains = snapshot.domains});
}

std::string ShipFiles(std::vector<DataFile> files) {
  return FormatActions({.adds = std::move(files)});
}

Result<Table> ReceiveTable(storage::StoragePtr storage, const std::string& definition,
                           const std::string& files) {
  if (definition.empty()) return Table(std::move(storage), Snapshot());
  ARROW_ASSIGN_OR_RAISE(Actions actions, ParseActions(definition + files));
  ARROW_ASSIGN_OR_RAISE(Snapshot snapshot, Replay(std::move(actions), {}, 0));
  return Table(std::move(storage), std::move(snapshot));
}

std::vector<std::vector<DataFile>> GroupFiles(std::span<const DataFile> files, int64_t count) {
  const int64_t share = (BytesOf(files) / std::max<int64_t>(1, count)) + 1;
  std::vector<std::vector<DataFile>> groups;
  int64_t bytes = 0;
  int64_t last_share = -1;
  for (const DataFile& file : files) {
    const int64_t own_share = (bytes + (file.size / 2)) / share;
    if (std::exchange(last_share, own_share) != own_share) groups.emplace_back();
    groups.back().push_back(file);
    bytes += file.size;
  }
  return groups;
}

Result<Json> ShipInParts(const Table& table, const std::string& where, int64_t least_count) {
  constexpr int64_t kPartBytes = 128 * kMiB;
  ARROW_ASSIGN_OR_RAISE(const Filter filter, MakeFilter(table.snapshot(), where));
  std::vector<DataFile> files = FilesThatMayMatch(table.snapshot(), filter);
  for (DataFile& file : files) file.stats.clear();
  ARROW_ASSIGN_OR_RAISE(Json shipped, ShipStorage(*table.storage()));
  shipped["definition"] = ShipDefinition(table.snapshot());
  shipped["parts"] = Json::array();
  for (auto& group : GroupFiles(files, std::max(least_count, BytesOf(files) / kPartBytes)))
    shipped["parts"].push_back(ShipFiles(std::move(group)));
  return shipped;
}

}  // namespace lakefeed::delta
