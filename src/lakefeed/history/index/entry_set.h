#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include <arrow/io/interfaces.h>

#include "lakefeed/core/hash.h"
#include "lakefeed/history/index/entry.h"
#include "lakefeed/history/index/workspace.h"

namespace lakefeed::history {

constexpr size_t kBuckets = 256;

inline size_t BucketOf(uint64_t key_hash) { return key_hash >> 56U; }

struct Buckets {
  size_t begin = 0;
  size_t end = kBuckets;

  bool Overlap(const Buckets& other) const { return begin < other.end && other.begin < end; }
};

/// Any number of entries, grouped into buckets by the hash of their key, so that two sets can be
/// joined a bucket at a time in little memory. It is in scratch space while being filled, or in a
/// segment file of the key index. Reading is thread-safe.
class EntrySet {
 public:
  explicit EntrySet(std::shared_ptr<Spill> spill) : spill_(std::move(spill)) {}

  /// Every fault of the file is ErrorKind::kDamagedCache, here or when it is read.
  static Result<std::shared_ptr<EntrySet>> Open(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                                uint64_t checksum);

  /// Writes a segment file, and returns the checksum that Open will ask for.
  Result<uint64_t> Save(arrow::io::OutputStream& out) const;

  /// Copies some buckets of a set that was opened from a file, in few reads.
  Status Absorb(const EntrySet& saved, Buckets buckets);

  int64_t size() const;
  int64_t BucketSize(size_t bucket) const;
  int64_t BucketBytes(size_t bucket) const;

  /// An entry's bytes are valid only during the call.
  template <typename Body>
  Status ForEach(size_t bucket, const Body& body) const {
    return ForEachGroup(bucket, [&](std::span<const Entry> entries) {
      for (const Entry& entry : entries) ARROW_RETURN_NOT_OK(body(entry));
      return Status::OK();
    });
  }

  /// The same, a few entries at a time.
  static constexpr int64_t kMaxGroup = 32;
  Status ForEachGroup(size_t bucket,
                      const std::function<Status(std::span<const Entry>)>& body) const;

 private:
  friend class EntryAppender;

  struct Chunk {
    Spill::Block block;
    int64_t entries = 0;
    uint64_t checksum = 0;
  };

  Status AddChunk(size_t bucket, std::string_view bytes, int64_t entries);
  Result<std::shared_ptr<arrow::Buffer>> Read(const Chunk& chunk) const;

  std::shared_ptr<Spill> spill_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::mutex mutex_;
  std::array<std::vector<Chunk>, kBuckets> buckets_;
};

using EntrySetPtr = std::shared_ptr<const EntrySet>;

/// One thread's way into an EntrySet.
class EntryAppender {
 public:
  EntryAppender(EntrySet& set, size_t chunk_bytes) : set_(set), chunk_bytes_(chunk_bytes) {}

  Status Add(const Entry& entry) { return AddTo(BucketOf(HashBytes(entry.key)), entry); }

  Status AddTo(size_t bucket, const Entry& entry) {
    Pending& pending = pending_[bucket];
    const size_t needed = entry.MaxEncodedBytes();
    if (pending.used + needed > pending.bytes.size()) ARROW_RETURN_NOT_OK(MakeRoom(bucket, needed));
    pending.used = entry.Encode(&pending.bytes[pending.used]) - pending.bytes.data();
    ++pending.entries;
    // The processor does not follow this many streams by itself.
    __builtin_prefetch(pending.bytes.data() + std::min(pending.used + 128, pending.bytes.size()),
                       1);
    return Status::OK();
  }

  /// Passes on a bucket's entries and frees its buffer.
  Status Release(size_t bucket);

 private:
  struct Pending {
    std::string bytes;
    size_t used = 0;
    int64_t entries = 0;
  };

  Status Flush(size_t bucket);
  Status MakeRoom(size_t bucket, size_t needed);

  EntrySet& set_;
  size_t chunk_bytes_;
  std::array<Pending, kBuckets> pending_;
};

/// Fills a new EntrySet from the workers of a workspace.
class EntrySetBuilder {
 public:
  explicit EntrySetBuilder(const Workspace& workspace);

  EntryAppender& operator[](int worker) { return appenders_[worker]; }
  Result<EntrySetPtr> Finish();

 private:
  std::shared_ptr<EntrySet> set_;
  std::vector<EntryAppender> appenders_;
};

}  // namespace lakefeed::history
