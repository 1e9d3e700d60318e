#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "lakefeed/core/arguments.h"
#include "lakefeed/delta/log/table.h"
#include "lakefeed/history/index/workspace.h"

namespace lakefeed::history {

/// What a chore did or, in a dry run, would do.
struct ChoreResult {
  int64_t version = 0;  ///< Afterwards.
  bool committed = false;
  int64_t keys = 0;  ///< That were erased.
  int64_t rows_removed = 0;
  int64_t files_rewritten = 0;
  int64_t files_deleted = 0;
  Names changes;  ///< To the table's definition, in words.
};

struct ChoreAttempt {
  Workspace workspace;
  delta::Table table;
  std::string id;  ///< For the files it writes.
  bool dry_run = false;
};

/// A change to a table's past: an erasure, a pruning or a migration.
struct Chore {
  /// Whether no load may run beside it.
  bool needs_lease = false;
  /// Why it has no bearing on a table. Empty if it has.
  std::function<std::string(const delta::Table&)> why_not;
  /// ErrorKind::kConflict makes it start over.
  std::function<Result<ChoreResult>(const ChoreAttempt&)> attempt;
};

// Each takes the keyword arguments of its Python function. Mistakes are left for `in` to report.
Chore ParseErase(Arguments& in);
Chore ParsePrune(Arguments& in);
Chore ParseMigrate(Arguments& in);

/// A duration, but not one with the unit `m`: months taken for minutes would cost the history.
std::optional<int64_t> ParseAgeMs(std::string_view text);

Chore PruneBefore(int64_t micros);

struct ChoreOptions {
  std::string target;
  StringMap storage_options;
  Budget budget;
  bool dry_run = false;
};

Result<ChoreResult> Perform(const Chore& chore, const ChoreOptions& options, Context& context);

}  // namespace lakefeed::history
