#include "lakefeed/history/index/key_index.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/random.h"
#include "lakefeed/history/index/join.h"
#include "lakefeed/history/index/segment_files.h"

namespace lakefeed::history {
namespace {

SavedSet Listed(const KeyIndex::Segment& segment) {
  return {segment.name, segment.checksum, segment.entries->size(), segment.buckets};
}

Status SaveNewSegments(const Workspace& workspace, storage::Storage& storage, KeyIndex& index) {
  std::vector<SavedSet> saved;
  int64_t new_entries = 0;
  for (const KeyIndex::Segment& segment : index.segments) {
    if (segment.name.empty()) {
      new_entries += segment.entries->size();
    } else {
      saved.push_back(Listed(segment));
    }
  }
  const size_t first = FirstToMerge(saved, new_entries);
  if (first == index.segments.size()) return Status::OK();
  const std::vector<EntrySetPtr> sets = index.Sets();
  KeyIndex::Segment segment{sets.back(), RandomUuid() + ".keys"};
  if (first + 1 < sets.size()) {
    ARROW_ASSIGN_OR_RAISE(segment.entries,
                          Merge(workspace, std::span(sets).subspan(first), first > 0));
  }
  if (!FitsInManifest(storage, segment)) ARROW_RETURN_NOT_OK(SaveSegment(storage, segment));
  index.segments.resize(first);
  index.segments.push_back(std::move(segment));
  return Status::OK();
}

}  // namespace

std::vector<EntrySetPtr> KeyIndex::Sets() const {
  std::vector<EntrySetPtr> sets;
  sets.reserve(segments.size());
  for (const Segment& segment : segments) sets.push_back(segment.entries);
  return sets;
}

void KeyIndex::Add(EntrySetPtr entries) {
  if (entries->size() > 0) segments.push_back({.entries = std::move(entries)});
}

std::optional<KeyIndex> OpenKeyIndex(const delta::Table& table, const Names& key) {
  const std::optional<Manifest> manifest = ReadManifest(table, key);
  if (!manifest) return std::nullopt;
  KeyIndex index{.facts = manifest->facts, .saved_at_version = manifest->version};
  for (const SavedSet& saved : manifest->segments) {
    const auto entries = saved.text.empty() ? OpenSegment(*table.storage(), saved)
                                            : SegmentFromText(saved.text, saved.checksum);
    if (!entries.ok()) return std::nullopt;
    if (saved.text.empty()) index.saved_names.push_back(saved.name);
    index.segments.push_back({*entries, saved.name, saved.checksum, saved.buckets});
  }
  return index;
}

Status SaveKeyIndex(const Workspace& workspace, const delta::Table& table, const Names& key,
                    KeyIndex index) {
  storage::Storage& storage = *table.storage();
  ARROW_RETURN_NOT_OK(SaveNewSegments(workspace, storage, index));
  Manifest manifest{index.facts};
  Names files;
  for (KeyIndex::Segment& segment : index.segments) {
    std::string text;
    if (FitsInManifest(storage, segment) && !Contains(index.saved_names, segment.name)) {
      ARROW_ASSIGN_OR_RAISE(text, SegmentAsText(segment));
    } else {
      files.push_back(segment.name);
    }
    manifest.segments.emplace_back(Listed(segment)).text = std::move(text);
  }
  ARROW_RETURN_NOT_OK(WriteManifest(table, key, std::move(manifest)));
  if (storage.is_remote() && index.saved_at_version >= 0 && files == index.saved_names)
    return Status::OK();
  return RemoveOtherSegments(storage, std::move(files));
}

}  // namespace lakefeed::history
