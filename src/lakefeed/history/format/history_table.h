#pragma once

#include "lakefeed/delta/log/table.h"
#include "lakefeed/history/format/settings.h"

namespace lakefeed::history {

/// A Delta table that loads append to.
struct HistoryTable {
  delta::Table table;
  Settings settings;
  SchemaPtr data_schema;  ///< Without the system columns.
  /// Only sql2deltalake has loaded it so far, so `settings` are worked out and not recorded.
  bool inherited = false;

  /// Refuses any other Delta table.
  static Result<HistoryTable> From(delta::Table table);

  bool by_month() const;
};

/// Gives a table's definition the column `__load_month` and partitions it by that, or the reverse.
void PartitionByMonth(delta::Snapshot& table, bool by_month);

inline constexpr const char* kPruneOperation = "PRUNE";

/// False only if the commit left a history's current rows as they were.
bool MayChangeCurrentRows(const delta::Actions& commit);

}  // namespace lakefeed::history
