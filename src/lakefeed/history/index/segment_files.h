#pragma once

#include <string>

#include "lakefeed/history/index/key_index.h"

// Where the segments of a key index are kept. A file never changes, so those of a remote table are
// read from a copy on this machine.
namespace lakefeed::history {

/// Sets its checksum.
Status SaveSegment(storage::Storage& storage, KeyIndex::Segment& segment, bool with_copy = true);
Result<EntrySetPtr> OpenSegment(storage::Storage& storage, const SavedSet& segment);
/// Without a copy, for a reader of only some buckets.
Result<EntrySetPtr> OpenInPlace(storage::Storage& storage, const SavedSet& segment);
Status RemoveOtherSegments(storage::Storage& storage, Names kept);

/// In a store, a small segment is not worth the requests that a file takes.
bool FitsInManifest(const storage::Storage& storage, const KeyIndex::Segment& segment);
/// Sets its checksum.
Result<std::string> SegmentAsText(KeyIndex::Segment& segment);
Result<EntrySetPtr> SegmentFromText(const std::string& text, uint64_t checksum);

}  // namespace lakefeed::history
