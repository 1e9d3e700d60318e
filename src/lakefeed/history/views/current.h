#pragma once

#include <cstdint>
#include <vector>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/row_set.h"
#include "lakefeed/history/views/row_space.h"

namespace lakefeed::history {

/// The stretch of history that decides what was live: from a full load to the time asked for.
struct Era {
  int64_t from = kMinMicros;
  int64_t until = kMinMicros;  ///< The last timestamp that occurs.
  std::vector<delta::DataFile> files;

  bool Holds(int64_t timestamp) const { return timestamp >= from && timestamp <= until; }
};

Result<Era> FindEra(const Workspace& workspace, const HistoryTable& history, int64_t as_of);

/// The rows that were live at one time.
struct CurrentRows {
  RowSpace space;
  RowSet live;
  int64_t last_timestamp_micros = 0;  ///< Of the last load up to that time.

  Result<BatchPtr> KeepLive(const BatchPtr& batch, int64_t first_row) const;
};

Result<CurrentRows> AllRowsOf(const delta::Table& table);

/// Refuses an inherited table whose rows cannot be told apart, since nothing names their key.
Status CheckKeyIsKnown(const Workspace& workspace, const HistoryTable& history);

/// Drops what is older than the newest full load, takes the newest row of each key, and drops
/// delete markers; all among the rows up to `as_of_micros`.
Result<CurrentRows> FindCurrentRows(const Workspace& workspace, const HistoryTable& history,
                                    int64_t as_of_micros = kMaxMicros);

/// Of all rows of a history with a key, the newest of each key, be it a delete marker or not.
Result<CurrentRows> FindNewestRows(const Workspace& workspace, const HistoryTable& history);

}  // namespace lakefeed::history
