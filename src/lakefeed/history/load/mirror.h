#pragma once

#include "lakefeed/delta/write/data_writer.h"
#include "lakefeed/delta/write/retries.h"
#include "lakefeed/history/load/detect.h"

namespace lakefeed::history {

/// Whether merging `changes` by key would leave exactly the source's rows. It would not if another
/// writer has added rows with a repeated or NULL key.
Result<bool> CanMergeIntoMirror(const Session& session, const IndexFacts& index,
                                const Changes& changes);

// The two halves of that.
bool CountsAddUp(const IndexFacts& index, const Changes& changes);
Result<bool> CanMergeBy(const Session& session, const EntrySet& keys);

/// Updates, inserts and deletes the changed rows of a mirror in place. Gives what the commit
/// should say about the rows that were only copied.
Result<delta::CommitOptions> MergeIntoMirror(const Session& session, const Changes& changes,
                                             delta::Transaction& transaction,
                                             const delta::FileOptions& files);

/// `data` and `__is_deleted`.
Result<SchemaPtr> WithDeletedFlag(const arrow::Schema& data);

/// Upserts the rows of `source`, which has such a schema, and deletes the keys that it marks.
Result<delta::CommitOptions> MergeMarkedRows(const Workspace& workspace, const RowSpool& source,
                                             const Names& key, delta::Transaction& transaction,
                                             const delta::FileOptions& files);

}  // namespace lakefeed::history
