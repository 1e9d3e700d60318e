#include "lakefeed/history/index/segment_files.h"

#include <utility>

#include <arrow/io/memory.h>
#include <arrow/util/base64.h>

#include "lakefeed/storage/transfer.h"

namespace lakefeed::history {
namespace {

constexpr int64_t kMostBytesInManifest = 32 * kKiB;

/// Leaves no file if `fill` fails.
Status WriteFile(storage::Storage& storage, const std::string& path,
                 const std::function<Status(arrow::io::OutputStream&)>& fill) {
  ARROW_ASSIGN_OR_RAISE(auto out, storage.Create(path, storage::Durability::kCache));
  const Status status = fill(*out);
  out.reset();
  if (!status.ok()) std::ignore = storage.Remove(path);
  return status;
}

Result<EntrySetPtr> OpenFile(storage::Storage& storage, const SavedSet& segment) {
  ARROW_ASSIGN_OR_RAISE(storage::InputPtr file, storage.Open(IndexPath(segment.name)));
  return EntrySet::Open(std::move(file), segment.checksum);
}

Status RemoveOthers(storage::Storage& storage, const Names& kept) {
  ARROW_ASSIGN_OR_RAISE(const Names names, storage.List(IndexPath()));
  for (const std::string& name : names) {
    if (!Contains(kept, name)) ARROW_RETURN_NOT_OK(storage.Remove(IndexPath(name)));
  }
  return Status::OK();
}

}  // namespace

Status SaveSegment(storage::Storage& storage, KeyIndex::Segment& segment, bool with_copy) {
  const auto save = [&](arrow::io::OutputStream& out) {
    ARROW_ASSIGN_OR_RAISE(segment.checksum, segment.entries->Save(out));
    return out.Close();
  };
  ARROW_RETURN_NOT_OK(WriteFile(storage, IndexPath(segment.name), save));
  if (!with_copy) return Status::OK();
  if (const auto cache = storage.Cache(); storage.is_remote() && cache.ok())
    std::ignore = WriteFile(**cache, IndexPath(segment.name), save);
  return Status::OK();
}

Result<EntrySetPtr> OpenSegment(storage::Storage& storage, const SavedSet& segment) {
  ARROW_ASSIGN_OR_RAISE(const storage::StoragePtr cache, storage.Cache());
  Result<EntrySetPtr> entries = OpenFile(*cache, segment);
  if (entries.ok() || !storage.is_remote()) return entries;
  const std::string path = IndexPath(segment.name);
  ARROW_ASSIGN_OR_RAISE(const storage::InputPtr remote, storage.Open(path, 0));
  ARROW_RETURN_NOT_OK(cache->Remove(path));
  ARROW_RETURN_NOT_OK(
      WriteFile(*cache, path, [&](auto& out) { return storage::Copy(remote, out); }));
  return OpenFile(*cache, segment);
}

Result<EntrySetPtr> OpenInPlace(storage::Storage& storage, const SavedSet& segment) {
  auto entries = segment.text.empty() ? OpenFile(storage, segment)
                                      : SegmentFromText(segment.text, segment.checksum);
  if (!IsKind(entries.status(), ErrorKind::kNotFound)) return entries;
  return Fail(ErrorKind::kDamagedCache, "a file of the key index is missing");
}

Status RemoveOtherSegments(storage::Storage& storage, Names kept) {
  kept.push_back(kManifestName);
  if (const auto cache = storage.Cache(); storage.is_remote() && cache.ok())
    std::ignore = RemoveOthers(**cache, kept);
  return RemoveOthers(storage, kept);
}

bool FitsInManifest(const storage::Storage& storage, const KeyIndex::Segment& segment) {
  int64_t bytes = 0;
  for (size_t bucket = 0; bucket < kBuckets; ++bucket)
    bytes += segment.entries->BucketBytes(bucket);
  return storage.is_remote() && bytes <= kMostBytesInManifest;
}

Result<std::string> SegmentAsText(KeyIndex::Segment& segment) {
  ARROW_ASSIGN_OR_RAISE(const auto out, arrow::io::BufferOutputStream::Create());
  ARROW_ASSIGN_OR_RAISE(segment.checksum, segment.entries->Save(*out));
  ARROW_ASSIGN_OR_RAISE(const auto bytes, out->Finish());
  return arrow::util::base64_encode(std::string_view(*bytes));
}

Result<EntrySetPtr> SegmentFromText(const std::string& text, uint64_t checksum) {
  ARROW_ASSIGN_OR_RAISE(std::string bytes, arrow::util::base64_decode(text));
  return EntrySet::Open(arrow::io::BufferReader::FromString(std::move(bytes)), checksum);
}

}  // namespace lakefeed::history
