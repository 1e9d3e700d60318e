#pragma once

#include <optional>
#include <string>

#include "lakefeed/history/plan/plan.h"

namespace lakefeed::history {

/// Columns may go by their old names or their new ones.
struct MigrateOptions {
  StringMap renames;
  StringMap types;
  std::optional<Names> key;
  std::optional<bool> by_month;
  bool misfits_as_null = false;
};

/// What a migration makes of a table's definition.
struct Migration {
  Plan plan;  ///< For a Shaper of stored rows. Its columns are in the order of the old ones.
  StringMap renames;  ///< Those that are still to be made.
  bool rewrites = false;
  Names changes;  ///< In words. Empty if the table is already as it should be.
};

/// Says which column `options` name and the table lacks. Empty if there is none.
std::string MissingColumn(const MigrateOptions& options, const HistoryTable& history);

Result<Migration> PlanMigration(const MigrateOptions& options, const HistoryTable& history);

}  // namespace lakefeed::history
