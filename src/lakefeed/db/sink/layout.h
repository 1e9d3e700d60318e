#pragma once

#include <optional>
#include <vector>

#include "lakefeed/db/sink/destination.h"

namespace lakefeed::db::sink {

/// How a plan's columns meet a table's.
struct Layout {
  Columns written;
  std::vector<int> positions;  ///< Of each written column in the plan.
  Columns key;
  Columns kept;  ///< In the table, and not written.
  Columns added;
  Columns dropped;
  /// Two different keys of the source may become one on their way into the table.
  bool converts_key = false;

  /// Among the written and kept columns, whatever its letter case.
  Result<StoredColumn> Find(const std::string& name) const;
};

/// `key` is that by which rows are matched, or that of a new table.
Result<Layout> LayOut(Destination& destination, const SinkPlan& plan,
                      const std::optional<StoredTable>& table, const Names& key);

Names NamesOf(const Columns& columns);

/// Refuses a name that the engine would cut or cannot have.
Status CheckName(Engine engine, std::string_view what, const std::string& name);

}  // namespace lakefeed::db::sink
