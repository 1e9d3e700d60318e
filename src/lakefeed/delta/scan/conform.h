#pragma once

#include <cstdint>

#include "lakefeed/delta/log/column_mapping.h"

namespace lakefeed::delta {

/// The Delta type for values of any Arrow type, with nothing NOT NULL in it.
Result<TypePtr> DeltaTypeFor(const TypePtr& type);

/// A data file's values in the table's type. Struct fields are found as `mapping` says, and those
/// that the file lacks are NULL.
Result<ArrayPtr> ConformStored(const ArrayPtr& values, const TypePtr& type, Mapping mapping);

/// A user's values in the table's type, with struct fields found by name. A value that would
/// change, or a field that would be lost, is ErrorKind::kData.
Result<ArrayPtr> ConformInput(const ArrayPtr& values, const TypePtr& type);

/// The same values under a type that differs only in names, nullability and metadata.
ArrayPtr Relabel(const ArrayPtr& values, const TypePtr& type);

}  // namespace lakefeed::delta
