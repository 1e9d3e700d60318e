#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "lakefeed/history/index/entry_set.h"
#include "lakefeed/history/views/row_space.h"

namespace lakefeed::history {

/// When each row of a history stopped being current: at the next row or marker for its key, or at
/// the next full load.
class Validity {
 public:
  static Result<Validity> Find(const Workspace& workspace, const HistoryTable& history);

  const RowSpace& space() const { return space_; }

  /// For one pass over the space in order. It takes batches that were read with SystemAnd(), and
  /// adds `__valid_from` and `__valid_to`.
  NumberedStep MakeStep() const;

 private:
  explicit Validity(RowSpace space) : space_(std::move(space)) {}

  Result<EntrySetPtr> CollectVersions(const Workspace& workspace, const HistoryTable& history);
  Status FindSuccessors(const Workspace& workspace, const EntrySet& versions);
  int64_t RowsPerBucket() const { return (space_.rows() / static_cast<int64_t>(kBuckets)) + 1; }

  RowSpace space_;
  std::vector<int64_t> full_loads_;  ///< Ascending.
  EntrySetPtr successors_;           ///< Bucketed by row number, not by key.
};

}  // namespace lakefeed::history
