#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakefeed/delta/log/schema.h"
#include "lakefeed/history/format/history_table.h"
#include "lakefeed/history/format/masks.h"
#include "lakefeed/history/options.h"

namespace lakefeed::history {

// On a field whose type was chosen from the data: the declaration it was chosen for, and the
// choice, where the field has another type.
inline constexpr const char* kInferredFor = "lakefeed.inferredFor";
inline constexpr const char* kInferredType = "lakefeed.inferredType";
// On a field whose type sql2deltalake chose: the declaration for as long as which that type stays.
inline constexpr const char* kKeptFor = "lakefeed.keptFor";

/// Whether the field's decimals lose their trailing zeros when it gets that type.
bool DropsTrailingZeros(const arrow::Field& stored, const arrow::DataType& type);

/// One stored column, and where its values come from.
struct ColumnPlan {
  delta::FieldPtr field;
  std::optional<db::ScanColumn> source;  ///< Empty for a dropped column, which is NULL from now on.
  std::string source_name;
  bool trim = false;
  std::optional<Mask> mask;
  bool added = false;      ///< The last load did not have it.
  bool respelled = false;  ///< An unchanged value may be stored differently than by the last load.
  /// Its stored decimals become text, and their scale was our choice and not the source's.
  bool drop_trailing_zeros = false;
  bool is_content = true;  ///< False for a row version, a change in which alone is no change.

  /// Whether a stored value is the source's own, so that a row can be asked for by it.
  bool stored_as_read() const {
    return source && !trim && !mask && source->type->Equals(field->type());
  }
  /// Whether values that differ in the source also differ once they are stored.
  bool is_lossless() const;
};

struct ColumnPlans {
  std::vector<ColumnPlan> columns;  ///< In the table's order.
  Names dropped;                    ///< For Settings::dropped_columns.
  Names changes;                    ///< To the table's columns, in words.
  bool retyped = false;             ///< The stored files must be rewritten.
};

/// Maps the source's columns onto the table's, following drift where that is safe. `stored` is
/// null if no earlier rows are kept.
Result<ColumnPlans> PlanColumns(const LoadOptions& options, const Shape& shape, db::Source& source,
                                const HistoryTable* stored, Context& context);

}  // namespace lakefeed::history
