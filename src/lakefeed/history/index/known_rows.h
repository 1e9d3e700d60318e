#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "lakefeed/history/index/entry_set.h"

namespace lakefeed::history {

/// Recognises rows that the index already has, so that they can be dropped as they stream by. It
/// covers as much of the index as fits in memory, and does not recognise the rest.
class KnownRows {
 public:
  KnownRows() = default;
  static Result<KnownRows> Build(const Workspace& workspace, std::span<const EntrySetPtr> index);

  static bool CanCover(const Budget& budget, int64_t keys);

  /// Whether each row, given by its key's hash and its content's, is in the index.
  std::vector<bool> Recognise(std::span<const uint64_t> key_hashes,
                              std::span<const uint64_t> content_hashes) const;

 private:
  uint64_t Tag(uint64_t key_hash, uint64_t content_hash) const;
  /// Where `tag` is in the bucket's open-addressed table, or else the free place for it.
  size_t Find(size_t bucket, uint64_t tag) const;
  size_t Home(size_t bucket, uint64_t tag) const;

  uint64_t salt_ = 0;
  std::vector<size_t> bucket_begin_ = {0};  ///< One more than there are covered buckets.
  std::vector<uint64_t> tags_;
};

}  // namespace lakefeed::history
