#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/core/error.h"
#include "lakefeed/core/json.h"

namespace lakefeed::history {

/// The options that decide which rows and values are stored. Columns have their source names.
struct Shape {
  std::string filter;
  Names columns;  ///< Empty for all.
  Names exclude;
  StringMap renames;
  StringMap types;
  bool trim = false;
  bool naive_timestamps_as_utc = false;
  bool misfits_as_null = false;
  StringMap stored_names;    ///< Those that sql2deltalake chose. They are stored as they stand.
  StringMap masks;           ///< "null" or "hash".
  std::string mask_key_id;   ///< Tells one key of the hashes from another, and reveals none.
  bool transformed = false;  ///< The rows went through a program's function.
  // A migration does not see the source, so these two go by stored names.
  StringMap moved;  ///< The new name of a column that no option gives one.
  StringMap stored_types;
};

/// A key that a later full load replaced.
struct FormerKey {
  Names key;
  int64_t until_micros = 0;
};

/// What is carried on in a table that sql2deltalake, or the drop-in for it, has loaded.
struct Heritage {
  std::string delta_column;        ///< Empty if there is none.
  bool shows_row_version = false;  ///< As in db::Selector.
};

/// What a history table records about itself in its properties. Columns have their stored names.
struct Settings {
  std::string source;
  Names key;
  std::vector<FormerKey> former_keys;  ///< Oldest first.
  Names dropped_columns;
  Shape shape;
  bool mirror = false;  ///< The table has only the current rows, and no system columns.
  std::optional<Heritage> heritage;
  std::optional<int64_t> pruned_before_micros;
  Names current_tables;  ///< Their places, which on a disk are relative to this table.

  /// The key of the rows that were written at that time.
  const Names& KeyAt(int64_t micros) const;
};

bool HasSettings(const StringMap& properties);
Result<Settings> ParseSettings(const StringMap& properties);

/// `properties` with ours replaced.
StringMap WithSettings(StringMap properties, const Settings& settings);

/// Only what differs from the defaults.
Json ToJson(const Shape& shape);

}  // namespace lakefeed::history
