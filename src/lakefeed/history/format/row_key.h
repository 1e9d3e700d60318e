#pragma once

#include <algorithm>

#include "lakefeed/core/json.h"
#include "lakefeed/delta/log/snapshot.h"

namespace lakefeed::history {

/// The key that a job copies rows into a plain table by. Only `erase` reads it.
inline constexpr const char* kRowKeyProperty = "lakefeed.rowKey";

/// How a job masks such a table's columns, by their names there: "null", or "hash" and a key's id.
inline constexpr const char* kRowMasksProperty = "lakefeed.rowMasks";

inline StringMap RowMasksOf(const delta::Snapshot& table) {
  return StringMapOf(ParseJson(table.Property(kRowMasksProperty).value_or("")));
}

/// The key, which is empty if the table records none, or has lost one of its columns.
inline Names RowKeyOf(const delta::Snapshot& table) {
  const Names key = StringsOf(ParseJson(table.Property(kRowKeyProperty).value_or("")));
  const Names columns = table.schema->field_names();
  const bool whole =
      std::ranges::all_of(key, [&](const std::string& name) { return Contains(columns, name); });
  return whole ? key : Names();
}

}  // namespace lakefeed::history
