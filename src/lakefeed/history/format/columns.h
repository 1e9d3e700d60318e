#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "lakefeed/core/batch.h"

namespace lakefeed::history {

inline const std::string kTimestampColumn = "__timestamp";
inline const std::string kDeletedColumn = "__is_deleted";
inline const std::string kFullLoadColumn = "__is_full_load";
inline const std::string kLoadMonthColumn = "__load_month";
inline const std::string kValidFromColumn = "__valid_from";
inline const std::string kValidToColumn = "__valid_to";

/// `__timestamp`, `__is_deleted` and `__is_full_load`, in that order.
const arrow::FieldVector& SystemFields();

/// The month of `__timestamp`, such as "2025-03". A history that has it is partitioned by it.
std::shared_ptr<arrow::Field> LoadMonthField();

/// Whether lakefeed has a use of its own for this name, in any letter case.
bool IsReservedName(std::string_view name);

/// The name under which a source column is stored.
std::string StoredName(std::string_view source_name);

/// The values of the system columns for the rows of one load.
struct Stamp {
  int64_t timestamp_micros = 0;
  bool is_deleted = false;
  bool is_full_load = false;
};

/// One row, for a marker that has no key.
BatchPtr RowWithoutColumns();

/// A batch of `schema` with the columns that `rows` has, the system columns if `schema` has them,
/// and NULL in all others.
Result<BatchPtr> Stamped(const arrow::RecordBatch& rows, const Stamp& stamp,
                         const SchemaPtr& schema);

}  // namespace lakefeed::history
