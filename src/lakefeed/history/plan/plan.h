#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/history/format/erased_keys.h"
#include "lakefeed/history/plan/column_plan.h"

namespace lakefeed::history {

/// A source column, or the row version, that a load orders or compares rows by.
struct TrackedColumn {
  db::ScanColumn column;
  std::string name;
};

/// As the column of a watermark that is a position in the source's record of changed keys.
inline const std::string kTrackingPosition = "(tracking)";

/// Everything that is decided about a load before it reads a row.
struct Plan {
  Settings settings;  ///< As they will be recorded.
  std::vector<ColumnPlan> columns;
  std::vector<int> key;          ///< Positions in `columns`.
  bool key_is_declared = false;  ///< It has just the columns of the source's own key.
  SchemaPtr data_schema;
  SchemaPtr key_schema;
  SchemaPtr table_schema;

  std::optional<TrackedColumn> version;
  bool by_version = false;   ///< An unchanged version proves that a key's row is unchanged.
  bool by_tracking = false;  ///< The source tells which keys have changed.
  std::optional<TrackedColumn> cursor;  ///< In the cursor modes.
  /// Versions and watermarks that were read under another fingerprint mean nothing.
  std::string fingerprint;

  std::string mask_key;
  Names schema_changes;
  bool continues_history = false;  ///< The table exists, and its rows are kept.
  bool key_changed = false;
  bool retyped = false;
  /// For a reason other than an added column, an unchanged source row may now be stored
  /// differently.
  bool respelled = false;
  bool key_respelled = false;  ///< The same, for its key.

  bool by_month = false;
  ErasedLists erased;  ///< Null if no key was erased.

  /// Whether all of the key's columns have a property, such as &ColumnPlan::is_lossless.
  bool KeyIs(bool (ColumnPlan::*property)() const) const {
    return std::ranges::all_of(key, [&](int position) { return (columns[position].*property)(); });
  }
};

/// `stored` is null if there is no table yet. The source is asked only for column types.
Result<Plan> MakePlan(const LoadOptions& options, db::Source& source, const HistoryTable* stored,
                      Context& context);

}  // namespace lakefeed::history
