#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lakefeed/delta/log/table.h"
#include "lakefeed/history/index/entry_set.h"

// The one file of a key index that names its segments, and the rows that they describe.
namespace lakefeed::history {

inline const std::string kCacheFolder = "_lakefeed";

inline std::string IndexPath(const std::string& name = "") {
  return kCacheFolder + "/index/" + name;
}

/// What a load learned beside the entries.
struct IndexFacts {
  int64_t live_rows = 0;
  int64_t last_timestamp_micros = 0;
  /// The plan's fingerprint when the versions were read. Under another they mean nothing.
  std::string fingerprint;
  std::string watermark_column;
  std::string watermark;
  /// What RangeScreen remembers. It holds for one snapshot, so every load replaces or clears it.
  std::string range_digests;

  bool operator==(const IndexFacts&) const = default;
};

/// An EntrySet in the index's folder.
struct SavedSet {
  std::string name;
  uint64_t checksum = 0;
  int64_t size = 0;
  Buckets buckets;   ///< It has no entries in others.
  std::string text;  ///< Its bytes in base64, if it has no file.
};

Json ToJson(const SavedSet& set);
Json ToJson(std::span<const SavedSet> sets);
SavedSet ParseSavedSet(const Json& json);
std::vector<SavedSet> ParseSavedSets(const Json& list);

struct Manifest {
  IndexFacts facts;
  std::vector<SavedSet> segments;  ///< A later one overrides an earlier one.
  int64_t version = -1;            ///< Of the table, when it was saved.
};

Json ToJson(const Manifest& manifest);
Manifest ParseManifest(const Json& json);

inline const std::string kManifestName = "manifest";

/// Empty unless it is whole and describes exactly the rows that `table` has.
std::optional<Manifest> ReadManifest(const delta::Table& table, const Names& key);
Status WriteManifest(const delta::Table& table, const Names& key, Manifest manifest);

/// The first of `segments` that should be merged with all after it and with `new_entries` more.
/// Each is then at least twice the size of the rest together, so an entry is rewritten only a
/// logarithmic number of times.
size_t FirstToMerge(std::span<const SavedSet> segments, int64_t new_entries);

}  // namespace lakefeed::history
