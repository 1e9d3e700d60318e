#pragma once

#include <algorithm>

#include "lakefeed/core/json.h"
#include "lakefeed/delta/log/snapshot.h"

namespace lakefeed::history {

/// The key that a job copies rows into a plain table by. Only `erase` reads it.
inline constexpr const char* kRowKeyProperty = "lakefeed.rowKey";

/// Empty if the table records none, or has lost one of its columns.
inline Names RowKeyOf(const delta::Snapshot& table) {
  const Names key = StringsOf(ParseJson(table.Property(kRowKeyProperty).value_or("")));
  const Names columns = table.schema->field_names();
  const bool whole =
      std::ranges::all_of(key, [&](const std::string& name) { return Contains(columns, name); });
  return whole ? key : Names();
}

}  // namespace lakefeed::history
