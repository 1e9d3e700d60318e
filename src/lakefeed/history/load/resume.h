#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "lakefeed/delta/write/transaction.h"
#include "lakefeed/history/index/key_index.h"
#include "lakefeed/history/load/session.h"

// A first load notes each file that it fills, so that a later one can keep it. Any load may have
// taken over a noted file, so nobody removes one before the table has its first commit.
namespace lakefeed::history {

/// The files that an interrupted first load finished.
struct PartialCopy {
  std::vector<delta::DataFile> files;
  KeyIndex index;  ///< Of their rows, without versions.
};

/// The largest such copy that suits the session's plan and can be read, if the load is a first one.
Result<std::optional<PartialCopy>> FindPartialCopy(const Session& session);

/// For FileOptions::on_full_file. Null unless the load is one that could be resumed.
std::function<void(const delta::DataFile&)> FileNoter(const Session& session,
                                                      delta::Transaction& transaction,
                                                      int64_t timestamp_micros);

/// The paths of all noted files.
Result<Names> NotedFiles(storage::Storage& storage);

/// Once the table exists, removes the notes, and the noted files that it did not keep. Those of
/// rows that a check refused go even before that.
Status DiscardNotes(const storage::StoragePtr& storage, bool of_refused_rows = false);

}  // namespace lakefeed::history
