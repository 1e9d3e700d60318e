#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "lakefeed/core/throttle.h"
#include "lakefeed/history/index/workspace.h"
#include "lakefeed/history/load/shaper.h"
#include "lakefeed/history/options.h"
#include "lakefeed/history/plan/plan.h"

namespace lakefeed::history {

/// One version of the target, one snapshot of the source, and the plan that joins them.
struct Session {
  const LoadOptions& options;
  Workspace workspace;
  delta::Table table;
  std::optional<HistoryTable> history;  ///< Empty before the first load.
  db::Selector selector;                ///< That the source was opened with.
  std::unique_ptr<db::Source> source;
  std::string label;  ///< This and the next are the source's, and outlast it.
  db::Moment moment;
  Plan plan;
  /// The source's log is shorter than at the last load, as after a restore.
  bool source_went_back = false;
  bool listed_apart = false;  ///< Keys were listed under another snapshot than the source's.
  std::shared_ptr<Throttle> throttle;  ///< On the rows read from the source, if they have a limit.
  Json listed_columns;                 ///< For `meta/schema.json` in sql2deltalake's folder.

  /// `table` must have been read before this call, so that the snapshot is the newer of the two;
  /// unless it is the change log's `snapshot`, whose position says which is.
  static Result<Session> Open(const LoadOptions& options, delta::Table table, Context& context,
                              const std::string& snapshot = "");

  /// The `txn` application under which the source's position is recorded.
  std::string PositionId() const;

  db::ScanRequest Request(const Shaper& shaper) const;

  /// Calls `body(worker, rows)` for every batch. Where there are cores for it, each stream is read
  /// and shaped on one thread while `body` works on the batch before it on another.
  Status Pump(db::RowStreams streams, Shaper& shaper,
              const std::function<Status(int, const ShapedRows&)>& body) const;
};

}  // namespace lakefeed::history
