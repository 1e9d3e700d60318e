#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "lakefeed/history/load.h"

namespace lakefeed::history {

/// Loads each table once. Under `log` they must have one source, and share the first one's slot.
/// The error of the whole is about the options; one table's failure does not stop the others.
Result<std::vector<Result<LoadResult>>> LoadTables(std::span<const LoadOptions> tables,
                                                   Context& context);

struct FollowObserver {
  /// Gets each table's first load, and later ones that did or noticed something. False stops.
  std::function<bool(size_t table, const LoadResult&)> loaded;
  /// Gets a failure that will be retried.
  std::function<void(const Status&)> retrying;
};

/// Loads the tables again and again, and gives each one's total when it is cancelled or stopped.
/// Once all have been loaded, it outlasts every failure that is worth retrying.
Result<std::vector<LoadResult>> Follow(std::span<const LoadOptions> tables, Context& context,
                                       const FollowObserver& observer);

}  // namespace lakefeed::history
