#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/history/index/manifest.h"

namespace lakefeed::history {

/// The version and content hash of every live key of a history table. It is a cache: all but the
/// versions and the watermark can be rebuilt from the table.
struct KeyIndex {
  struct Segment {
    EntrySetPtr entries;
    std::string name;  ///< Empty until it is saved.
    uint64_t checksum = 0;
    Buckets buckets;
  };

  std::vector<Segment> segments;  ///< A later one overrides an earlier one.
  IndexFacts facts;
  int64_t saved_at_version = -1;
  Names saved_names;  ///< Of the segments that it was opened with.

  std::vector<EntrySetPtr> Sets() const;
  void Add(EntrySetPtr entries);
};

/// The saved index, if it is whole and describes exactly the rows that `table` has.
std::optional<KeyIndex> OpenKeyIndex(const delta::Table& table, const Names& key);

/// Writes the new segments, merging small ones so that they stay few, and removes unused ones.
Status SaveKeyIndex(const Workspace& workspace, const delta::Table& table, const Names& key,
                    KeyIndex index);

}  // namespace lakefeed::history
