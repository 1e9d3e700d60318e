#pragma once

#include "lakefeed/core/batch.h"

namespace lakefeed {

/// Whether `type` is Arrow's extension type for UUIDs.
bool IsUuid(const arrow::DataType& type);

/// The values of such a column, in their usual spelling.
Result<ArrayPtr> UuidsAsText(const arrow::Array& uuids);

}  // namespace lakefeed
