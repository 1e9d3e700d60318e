#pragma once

#include <cstdint>
#include <optional>

#include "lakefeed/core/arguments.h"
#include "lakefeed/core/context.h"
#include "lakefeed/delta/log/table.h"

namespace lakefeed::delta {

struct VacuumOptions {
  std::optional<int64_t> retain_ms;  ///< By default `delta.deletedFileRetentionDuration`.
  bool force = false;                ///< Allow a shorter retention than that.
  bool dry_run = false;
};

VacuumOptions ParseVacuumOptions(Arguments& in);

struct VacuumResult {
  Names files;
  int64_t bytes = 0;
  int64_t log_files = 0;
  bool dry_run = false;
};

Json ToJson(const VacuumResult& result);

/// Deletes the files that no version within the retention needs, and the expired log. A file that
/// the log does not mention may belong to a running write, so it stays for a day at least.
Result<VacuumResult> Vacuum(const Table& table, const VacuumOptions& options, Context& context);

}  // namespace lakefeed::delta
