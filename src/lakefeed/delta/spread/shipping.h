#pragma once

#include <span>
#include <string>
#include <vector>

#include "lakefeed/delta/log/table.h"

// Parts of a table as text, for another process.
namespace lakefeed::delta {

/// An object with `target` and `storage_options`, and so perhaps with secrets.
Result<Json> ShipStorage(const storage::Storage& storage);
Result<storage::StoragePtr> ReceiveStorage(const Json& object);

/// Empty for a table that is not even planned.
std::string ShipDefinition(const Snapshot& snapshot);
std::string ShipFiles(std::vector<DataFile> files);
Result<Table> ReceiveTable(storage::StoragePtr storage, const std::string& definition,
                           const std::string& files);

/// About `count` runs of about equal size, and none that is empty.
std::vector<std::vector<DataFile>> GroupFiles(std::span<const DataFile> files, int64_t count);

/// For reading the rows that pass `where` in several processes: ShipStorage's
/// object with the `definition` and a list of `parts`.
Result<Json> ShipInParts(const Table& table, const std::string& where, int64_t least_count);

}  // namespace lakefeed::delta
