#pragma once

#include <cstdint>

#include "lakefeed/delta/log/schema.h"
#include "lakefeed/delta/log/snapshot.h"

// Fields that are about a row and not part of it. They can be read like any other.
namespace lakefeed::delta {

enum class RowFact : uint8_t { kNone, kPosition, kRowId, kCommitVersion };

RowFact FactOf(const arrow::Field& field);

/// The number of a row in its data file, deleted rows counted.
FieldPtr PositionField();

/// The table's schema and then, if it has row tracking enabled, the stable row id and commit
/// version. Rows that are read and written with it keep their identity.
SchemaPtr SchemaWithRowIds(const Snapshot& snapshot);

inline const std::string kRowIdColumnProperty = "delta.rowTracking.materializedRowIdColumnName";
inline const std::string kCommitVersionColumnProperty =
    "delta.rowTracking.materializedRowCommitVersionColumnName";

}  // namespace lakefeed::delta
