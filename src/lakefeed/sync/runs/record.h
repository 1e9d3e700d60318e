#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "lakefeed/core/context.h"
#include "lakefeed/delta/log/table.h"

namespace lakefeed::sync {

inline constexpr const char* kSyncStep = "sync";

/// One row of the table of runs. Empty text is NULL there.
struct RunRecord {
  std::string run_id;
  std::string job;
  std::string entry;  ///< This and the next three are empty if the job failed as a whole.
  std::string source;
  std::string destination;
  std::string mode;
  std::string step = kSyncStep;  ///< Or "prune", "optimize" or "vacuum".
  std::string outcome;           ///< "changed", "unchanged" or "failed".
  std::string error_kind;
  std::string error;
  int64_t finished_micros = 0;
  double seconds = 0;
  std::optional<int64_t> attempt;
  std::optional<int64_t> rows_read;
  std::optional<int64_t> rows_written;
  std::optional<int64_t> inserted;  ///< This and the next three are a load's.
  std::optional<int64_t> updated;
  std::optional<int64_t> deleted;
  std::optional<int64_t> live_rows;
  std::optional<int64_t> version;

  bool failed() const { return outcome == "failed"; }
  /// Sets the outcome and the times, for work that began so many seconds ago.
  void Conclude(const Status& status, bool changed, double elapsed_seconds);
};

Result<BatchPtr> AsBatch(std::span<const RunRecord> records);

/// In no particular order.
Status ForEachRecord(const delta::Table& runs, const Cancellation& cancellation,
                     const std::function<void(const RunRecord&)>& body);

}  // namespace lakefeed::sync
