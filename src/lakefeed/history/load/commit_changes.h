#pragma once

#include <optional>
#include <string>

#include "lakefeed/history/load.h"
#include "lakefeed/history/load/detect.h"

namespace lakefeed::history {

/// Carries a session through to its one commit, or to none, and then tends the caches. `id` names
/// the new files. Changes are detected unless they are given.
Result<LoadResult> CommitChanges(Session& session, KeyIndex index, std::optional<Changes> changes,
                                 const std::string& id);

}  // namespace lakefeed::history
