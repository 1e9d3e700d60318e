#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakefeed/history/spread/spread_comparer.h"

namespace lakefeed::history {

/// What a load has made ready for another program to append.
struct Handover {
  std::vector<delta::DataFile> files;
  std::optional<Manifest> index;  ///< For when they have landed.
};

class SpreadCrew : public Crew {
 public:
  /// With a `handover`, the new rows are put there and not committed.
  SpreadCrew(const Session& session, Stages& stages, Manifest index, const std::string& id,
             Handover* handover);

  bool leaves_append() const override { return handover_ != nullptr; }

  Result<Changes> Detect() override;
  Result<bool> CanApply(const Changes& changes) override;
  Result<Changes> CopyAllRows() override;
  Status RewriteHistory(LoadResult& result) override;
  Result<delta::CommitOptions> StageRows(const Changes& changes, bool full,
                                         bool needs_empty_marker) override;
  Status SaveIndex(const delta::Table& table, const IndexFacts& facts, const Changes& changes,
                   bool full) override;
  Status Compact(const delta::Table& table) override;

 private:
  Result<bool> RemoveReplacedRows();
  Result<Answers> WriteMarkers(bool needs_empty_marker);
  Status Stage(const Answers& answers);

  const Session& session_;
  Stages& stages_;
  Manifest index_;
  Handover* handover_;
  SpreadComparer comparer_;
  Answers removals_;  ///< From a mirror.
};

}  // namespace lakefeed::history
