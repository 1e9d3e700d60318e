#pragma once

#include <optional>
#include <string>

#include "lakefeed/history/format/log_mark.h"
#include "lakefeed/history/load/crew.h"
#include "lakefeed/history/load/detect.h"

namespace lakefeed::history {

/// What `--detect log` adds to a commit.
struct LogCommit {
  LogMark mark;
  bool forced = false;  ///< The mark alone is worth a commit.
  /// Set if the changes are the log's. They then have their own timestamps, and need no source.
  std::optional<int64_t> last_timestamp_micros;
};

/// Carries a session through to its one commit, or to none, and then tends the caches. `id` names
/// the new files. Changes are detected unless they are given.
Result<LoadResult> CommitChanges(Session& session, KeyIndex index, std::optional<Changes> changes,
                                 const std::string& id, const std::optional<LogCommit>& log = {});

/// The same with a crew of the caller's.
Result<LoadResult> CommitChanges(Session& session, Crew& crew);

}  // namespace lakefeed::history
