#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "lakefeed/delta/write/transaction.h"

namespace lakefeed::history {

/// A commit's record of where in the source's log the table's rows stand.
struct LogMark {
  std::string slot;
  int64_t position = 0;
  /// Of the server and what it logs for the table. Under another, the position means nothing.
  std::string coverage;
  /// Of the table's definition. Under another, rows may have changed without a log entry.
  std::string fingerprint;
  int64_t written_ms = 0;
  /// Digests of those of db::LoggedTable, as they were at the last comparison.
  std::string storage_stamp;
  std::string column_stamp;
};

/// The slot of the table's newest mark, even if that no longer holds. Empty if it never had one.
std::string RecordedSlot(const delta::Table& table);

/// The newest mark, if its commit is still in the log and no rows have changed since.
std::optional<LogMark> FindLogMark(const delta::Table& table);

/// For a load that leaves the mark's slot behind.
std::string LeftSlotNotice(const LogMark& mark);

void StageLogMark(const LogMark& mark, delta::Transaction& transaction,
                  delta::Operation& operation);

}  // namespace lakefeed::history
