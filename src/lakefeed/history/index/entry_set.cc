#include "lakefeed/history/index/entry_set.h"

#include <algorithm>
#include <utility>

#include <arrow/io/memory.h>

#include "lakefeed/core/outage.h"

// A segment file is the chunks in bucket order, then a directory with the bucket, size, entry
// count and checksum of each, then the directory's size.
namespace lakefeed::history {
namespace {

constexpr int64_t kWordBytes = sizeof(uint64_t);
constexpr int64_t kMaxChunkBytes = 32 * kKiB;
// Such a file is read at once, and not in a tiny piece for each bucket.
constexpr int64_t kSmallFileBytes = 256 * kKiB;

Status Damaged() { return Fail(ErrorKind::kDamagedCache, "the key index is damaged"); }

Result<std::shared_ptr<arrow::Buffer>> ReadExactly(arrow::io::RandomAccessFile& file,
                                                   int64_t offset, int64_t size) {
  if (offset < 0 || size < 0) return Damaged();
  auto bytes = file.ReadAt(offset, size);
  if (IsOutageOrStop(bytes.status())) return bytes;
  if (!bytes.ok() || (*bytes)->size() != size) return Damaged();
  return bytes;
}

}  // namespace

Result<std::shared_ptr<EntrySet>> EntrySet::Open(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                                 uint64_t checksum) {
  const int64_t end = file->GetSize().ValueOr(0) - kWordBytes;
  if (end < kSmallFileBytes) {
    ARROW_ASSIGN_OR_RAISE(auto whole, ReadExactly(*file, 0, end + kWordBytes));
    file = std::make_shared<arrow::io::BufferReader>(std::move(whole));
  }
  ARROW_ASSIGN_OR_RAISE(const auto trailer, ReadExactly(*file, end, kWordBytes));
  const char* in = trailer->data_as<char>();
  const auto size = static_cast<int64_t>(std::min<uint64_t>(TakeWord(in), INT64_MAX));
  ARROW_ASSIGN_OR_RAISE(const auto directory, ReadExactly(*file, end - size, size));
  const std::string_view bytes(*directory);
  if (HashBytes(bytes) != checksum) return Damaged();
  auto set = std::make_shared<EntrySet>(nullptr);
  set->file_ = std::move(file);
  int64_t offset = 0;
  for (in = bytes.begin(); in != bytes.end();) {
    Chunk& chunk = set->buckets_[TakeVarint(in)].emplace_back();
    chunk.block = {.offset = offset, .size = static_cast<int64_t>(TakeVarint(in))};
    chunk.entries = static_cast<int64_t>(TakeVarint(in));
    chunk.checksum = TakeWord(in);
    offset += chunk.block.size;
  }
  return set;
}

Result<uint64_t> EntrySet::Save(arrow::io::OutputStream& out) const {
  std::string directory;
  std::array<char, 4 * kMaxVarintBytes> line{};
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    for (const Chunk& chunk : buckets_[bucket]) {
      ARROW_ASSIGN_OR_RAISE(const auto bytes, Read(chunk));
      ARROW_RETURN_NOT_OK(out.Write(bytes));
      char* end = PutVarint(PutVarint(line.data(), bucket), chunk.block.size);
      directory.append(line.data(), PutWord(PutVarint(end, chunk.entries), chunk.checksum));
    }
  }
  const uint64_t checksum = HashBytes(directory);
  directory.append(line.data(), PutWord(line.data(), directory.size()));
  ARROW_RETURN_NOT_OK(out.Write(directory));
  return checksum;
}

Status EntrySet::Absorb(const EntrySet& saved, Buckets buckets) {
  constexpr int64_t kReadBytes = 8 * kMiB;
  int64_t left = 0;
  for (size_t bucket = buckets.begin; bucket < buckets.end; ++bucket)
    left += saved.BucketBytes(bucket);
  std::shared_ptr<arrow::Buffer> buffer;
  std::string_view unread;
  for (size_t bucket = buckets.begin; bucket < buckets.end; ++bucket) {
    for (const auto& [block, entries, checksum] : saved.buckets_[bucket]) {
      if (std::ssize(unread) < block.size) {
        const int64_t size = std::max(block.size, std::min(left, kReadBytes));
        ARROW_ASSIGN_OR_RAISE(buffer, ReadExactly(*saved.file_, block.offset, size));
        unread = std::string_view(*buffer);
      }
      const std::string_view bytes = unread.substr(0, block.size);
      if (HashBytes(bytes) != checksum) return Damaged();
      ARROW_RETURN_NOT_OK(AddChunk(bucket, bytes, entries));
      unread.remove_prefix(block.size);
      left -= block.size;
    }
  }
  return Status::OK();
}

int64_t EntrySet::size() const {
  int64_t entries = 0;
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) entries += BucketSize(bucket);
  return entries;
}

int64_t EntrySet::BucketSize(size_t bucket) const {
  int64_t entries = 0;
  for (const Chunk& chunk : buckets_[bucket]) entries += chunk.entries;
  return entries;
}

int64_t EntrySet::BucketBytes(size_t bucket) const {
  int64_t bytes = 0;
  for (const Chunk& chunk : buckets_[bucket]) bytes += chunk.block.size;
  return bytes;
}

Status EntrySet::ForEachGroup(size_t bucket,
                              const std::function<Status(std::span<const Entry>)>& body) const {
  std::array<Entry, kMaxGroup> room;
  for (const Chunk& chunk : buckets_[bucket]) {
    ARROW_ASSIGN_OR_RAISE(const auto bytes, Read(chunk));
    const char* in = bytes->data_as<char>();
    for (int64_t left = chunk.entries; left > 0; left -= kMaxGroup) {
      const std::span group(room.data(), std::min(left, kMaxGroup));
      for (Entry& entry : group) in = entry.Decode(in);
      ARROW_RETURN_NOT_OK(body(group));
    }
  }
  return Status::OK();
}

Status EntrySet::AddChunk(size_t bucket, std::string_view bytes, int64_t entries) {
  ARROW_ASSIGN_OR_RAISE(Spill::Block block, spill_->Put(bytes));
  Chunk chunk{std::move(block), entries, HashBytes(bytes)};
  const std::scoped_lock lock(mutex_);
  buckets_[bucket].push_back(std::move(chunk));
  return Status::OK();
}

Result<std::shared_ptr<arrow::Buffer>> EntrySet::Read(const Chunk& chunk) const {
  if (!file_) return spill_->Get(chunk.block);
  ARROW_ASSIGN_OR_RAISE(auto bytes, ReadExactly(*file_, chunk.block.offset, chunk.block.size));
  if (HashBytes(std::string_view(*bytes)) != chunk.checksum) return Damaged();
  return bytes;
}

Status EntryAppender::Flush(size_t bucket) {
  Pending& pending = pending_[bucket];
  if (pending.entries == 0) return Status::OK();
  const std::string_view bytes(pending.bytes.data(), std::exchange(pending.used, 0));
  return set_.AddChunk(bucket, bytes, std::exchange(pending.entries, 0));
}

Status EntryAppender::Release(size_t bucket) {
  ARROW_RETURN_NOT_OK(Flush(bucket));
  std::string().swap(pending_[bucket].bytes);
  return Status::OK();
}

// Buffers start small, since most loads have few changes.
Status EntryAppender::MakeRoom(size_t bucket, size_t needed) {
  Pending& pending = pending_[bucket];
  if (pending.bytes.size() >= chunk_bytes_) ARROW_RETURN_NOT_OK(Flush(bucket));
  const size_t size =
      std::max(pending.used + needed, std::min(4 * pending.bytes.size(), chunk_bytes_));
  if (size > pending.bytes.size()) pending.bytes.resize(size);
  return Status::OK();
}

EntrySetBuilder::EntrySetBuilder(const Workspace& workspace)
    : set_(std::make_shared<EntrySet>(workspace.spill)) {
  const int64_t share = workspace.budget.worker_table_bytes() / static_cast<int64_t>(2 * kBuckets);
  for (int worker = 0; worker < workspace.budget.workers(); ++worker) {
    appenders_.emplace_back(*set_, std::min(share, kMaxChunkBytes));
  }
}

Result<EntrySetPtr> EntrySetBuilder::Finish() {
  for (EntryAppender& appender : appenders_) {
    for (size_t bucket = 0; bucket < kBuckets; ++bucket)
      ARROW_RETURN_NOT_OK(appender.Release(bucket));
  }
  return set_;
}

}  // namespace lakefeed::history
