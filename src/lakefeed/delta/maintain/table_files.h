#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "lakefeed/core/context.h"
#include "lakefeed/delta/log/table.h"

// What is in a table's folder, and which of it the table uses.
namespace lakefeed::delta {

/// The files of this table, not of one in a folder inside it, and what killed commits left in its
/// log.
Result<std::vector<storage::FileInfo>> ListTableFiles(storage::Storage& storage);

Status RemoveFiles(storage::Storage& storage, const Names& paths, const Cancellation& cancellation);

/// For each file that the log mentions, when it was last part of the table.
class LastUses {
 public:
  static constexpr int64_t kStillLive = INT64_MAX;

  explicit LastUses(const Table& table);

  /// Change data is only in its own commit, so this reads those that were made since `since_ms`.
  Status AddChangeData(const Table& table, int64_t since_ms);

  std::optional<int64_t> Of(const std::string& path) const;

  /// Whether a file that was in use after `time_ms` may be the one at `path`.
  bool HasNamesakeAfter(const std::string& path, int64_t time_ms) const;

 private:
  void Note(const DataFile& file, int64_t time_ms);
  void Note(const std::string& path, int64_t time_ms);

  const storage::Storage& storage_;
  std::unordered_map<std::string, int64_t> times_ms_;
  std::unordered_map<std::string, int64_t> times_by_name_ms_;
};

}  // namespace lakefeed::delta
