#pragma once

#include <cstdint>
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
};

/// A key that a later full load replaced.
struct FormerKey {
  Names key;
  int64_t until_micros = 0;
};

/// What a history table records about itself in its properties. Columns have their stored names.
struct Settings {
  std::string source;
  Names key;
  std::vector<FormerKey> former_keys;  ///< Oldest first.
  Names dropped_columns;
  Shape shape;
  bool mirror = false;  ///< The table has only the current rows, and no system columns.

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
