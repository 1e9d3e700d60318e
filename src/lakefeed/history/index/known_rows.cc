#include "lakefeed/history/index/known_rows.h"

#include "lakefeed/core/random.h"
#include "lakefeed/history/index/join.h"

namespace lakefeed::history {

Result<KnownRows> KnownRows::Build(const Workspace& workspace, std::span<const EntrySetPtr> index) {
  KnownRows known;
  // With a new salt each time, a chance collision does not come back when the load restarts.
  known.salt_ = RandomWord();
  const size_t capacity = workspace.budget.shared_table_bytes() / sizeof(uint64_t);
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    size_t keys = 0;
    for (const EntrySetPtr& set : index) keys += set->BucketSize(bucket);
    const size_t end = known.bucket_begin_.back() + keys + (keys / 3) + 1;
    if (end > capacity) break;
    known.bucket_begin_.push_back(end);
  }
  known.tags_.resize(known.bucket_begin_.back());
  ARROW_RETURN_NOT_OK(
      ForEachPartition(workspace, {.known = index, .buckets = known.bucket_begin_.size() - 1},
                       [&](const Partition& partition) {
                         for (const KeyTable::Slot& slot : partition.table().slots()) {
                           if (slot.absent) continue;
                           const uint64_t tag = known.Tag(slot.key_hash, slot.hash);
                           known.tags_[known.Find(partition.bucket(), tag)] = tag;
                         }
                         return Status::OK();
                       }));
  return known;
}

bool KnownRows::CanCover(const Budget& budget, int64_t keys) {
  return (keys + (keys / 3)) * int64_t{sizeof(uint64_t)} <= budget.shared_table_bytes();
}

std::vector<bool> KnownRows::Recognise(std::span<const uint64_t> key_hashes,
                                       std::span<const uint64_t> content_hashes) const {
  constexpr size_t kLookAhead = 16;
  const auto covered = [&](size_t row) {
    return BucketOf(key_hashes[row]) + 1 < bucket_begin_.size();
  };
  const auto tag = [&](size_t row) { return Tag(key_hashes[row], content_hashes[row]); };
  std::vector<bool> recognised(key_hashes.size());
  for (size_t row = 0; row < key_hashes.size(); ++row) {
    if (const size_t ahead = row + kLookAhead; ahead < key_hashes.size() && covered(ahead)) {
      __builtin_prefetch(&tags_[Home(BucketOf(key_hashes[ahead]), tag(ahead))]);
    }
    recognised[row] = covered(row) && tags_[Find(BucketOf(key_hashes[row]), tag(row))] != 0;
  }
  return recognised;
}

uint64_t KnownRows::Tag(uint64_t key_hash, uint64_t content_hash) const {
  return (HashWord(key_hash ^ salt_) + HashWord(content_hash ^ salt_)) | 1U;
}

size_t KnownRows::Home(size_t bucket, uint64_t tag) const {
  const size_t size = bucket_begin_[bucket + 1] - bucket_begin_[bucket];
  return bucket_begin_[bucket] + (((tag >> 32U) * size) >> 32U);
}

size_t KnownRows::Find(size_t bucket, uint64_t tag) const {
  size_t at = Home(bucket, tag);
  while (tags_[at] != 0 && tags_[at] != tag) {
    if (++at == bucket_begin_[bucket + 1]) at = bucket_begin_[bucket];
  }
  return at;
}

}  // namespace lakefeed::history
