#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "lakefeed/history/load/detect.h"
#include "lakefeed/history/log/backlog.h"
#include "lakefeed/history/log/versions.h"

namespace lakefeed::history {

/// What a source has told us about its table, for use after it has been closed.
struct LoggedSource {
  Plan plan;  ///< From PlanForLog.
  db::LoggedTablePtr table;
  std::string relation_fingerprint;
  bool values_rewritten = false;  ///< Perhaps, since the last load and without a log entry.
};

struct Replayed {
  /// The spool has `__timestamp` and `__is_deleted`, and the delete markers among its rows.
  Changes changes;
  int64_t last_timestamp_micros = 0;
  int64_t position = 0;
  bool stuck = false;         ///< The transaction at `position` could not be replayed.
  bool contradicted = false;  ///< The changes do not fit the table's rows, and must be dropped.
};

/// Turns one stretch of a table's log into the rows of one commit, in bounded memory.
class Replay {
 public:
  /// All arguments must outlive it.
  Replay(const Session& session, const KeyIndex& index, const LoggedSource& source,
         db::ChangeLog& log);

  Status Take(db::ChangeBatch batch);
  Result<Replayed> Finish(const db::LogReader& reader);

 private:
  Status Absorb(db::ChangeBatch batch);
  Status AddRows(db::ChangeBatch batch);
  void StopAt(const db::Change& change);
  Status AddMarkers(const EntrySet& truncated, RowSet& chosen);
  bool Contradicts(const Versions& versions, bool lenient) const;

  const Session& session_;
  const KeyIndex& index_;
  const LoggedSource& source_;
  db::ChangeLog& log_;
  Shaper shaper_;
  std::shared_ptr<RowSpool> spool_;
  EntrySetBuilder entries_;
  /// From the first omitted value on, changes wait here, so that all can be looked up at once.
  Backlog backlog_;
  LoggedChanges logged_;
  db::Change last_;  ///< Of the latest transaction, with its timestamp in place of its commit time.
  std::optional<int64_t> stuck_at_;
};

}  // namespace lakefeed::history
