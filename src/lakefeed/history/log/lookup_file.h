#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "lakefeed/history/index/key_index.h"

namespace lakefeed::history {

/// A segment of the key index can only be read whole. This copy of a large one is a hash table of
/// pages, in which finding a key takes one small read. Like the index, it is only a cache.
class LookupFile {
 public:
  struct Found {
    uint64_t hash = 0;
    bool absent = false;
  };

  /// Whether the segment is saved, and so large that reading it costs more than that many look-ups.
  static bool IsWorthwhile(const KeyIndex::Segment& segment, int64_t lookups);

  /// Builds the file if it is not there.
  static Result<LookupFile> Obtain(const Workspace& workspace, storage::Storage& storage,
                                   const KeyIndex::Segment& segment);

  /// Empty if the segment does not mention the key. Thread-safe.
  Result<std::optional<Found>> Find(std::string_view key) const;

 private:
  explicit LookupFile(const KeyIndex::Segment& segment);

  uint64_t ShardOf(uint64_t key_hash) const;
  uint64_t HomePage(uint64_t key_hash) const;
  int64_t FileBytes() const;
  Status Write(const Workspace& workspace, const EntrySet& entries,
               arrow::io::OutputStream& out) const;

  uint64_t seed_;
  uint64_t shards_per_bucket_ = 1;
  uint64_t pages_per_shard_ = 1;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
};

/// Builds the files that the table's index will need, and removes those that it no longer does.
Status TendLookupFiles(const Workspace& workspace, const delta::Table& table, const Names& key);

}  // namespace lakefeed::history
