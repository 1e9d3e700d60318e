#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "lakefeed/history/index/entry_set.h"
#include "lakefeed/history/index/key_table.h"

namespace lakefeed::history {

/// A share of all keys that fits in one worker's memory: a bucket, or part of a very large one.
class Partition {
 public:
  Partition(int worker, size_t bucket, uint64_t part, uint64_t parts, KeyTable& table)
      : worker_(worker), bucket_(bucket), part_(part), parts_(parts), table_(table) {}

  int worker() const { return worker_; }
  size_t bucket() const { return bucket_; }
  KeyTable& table() const { return table_; }

  /// Calls `body(entry, slot)` for this partition's entries of `set`, each with its key's slot.
  template <typename Body>
  Status Probe(const EntrySet& set, const Body& body) const {
    std::array<uint64_t, EntrySet::kMaxGroup> hashes{};
    return set.ForEachGroup(bucket_, [&](std::span<const Entry> entries) {
      for (size_t i = 0; i < entries.size(); ++i) {
        hashes[i] = HashBytes(entries[i].key);
        table_.Expect(hashes[i]);
      }
      for (size_t i = 0; i < entries.size(); ++i) {
        if (parts_ > 1 && (hashes[i] >> 32U) % parts_ != part_) continue;
        ARROW_RETURN_NOT_OK(body(entries[i], table_.FindOrAdd(entries[i].key, hashes[i])));
      }
      return Status::OK();
    });
  }

 private:
  int worker_;
  size_t bucket_;
  uint64_t part_;
  uint64_t parts_;
  KeyTable& table_;
};

struct JoinInputs {
  /// Loaded into each partition's table beforehand. A later set overrides an earlier one.
  std::span<const EntrySetPtr> known;
  /// What the body will probe with, if anything; it counts toward a partition's size.
  const EntrySet* probed = nullptr;
  /// Filled by the body with entries of the partition's own bucket.
  std::vector<EntrySetBuilder*> outputs;
  size_t buckets = kBuckets;  ///< Only the first so many.
};

/// Calls `body` for every partition, on the workspace's workers.
Status ForEachPartition(const Workspace& workspace, const JoinInputs& inputs,
                        const std::function<Status(const Partition&)>& body);

/// The absent keys of `gone` that `present` does not have.
Result<EntrySetPtr> Without(const Workspace& workspace, const EntrySetPtr& gone,
                            const EntrySet& present);

/// One set with the effect of all of `sets`. Absent keys are dropped if no older set remains.
Result<EntrySetPtr> Merge(const Workspace& workspace, std::span<const EntrySetPtr> sets,
                          bool keep_absent);

}  // namespace lakefeed::history
