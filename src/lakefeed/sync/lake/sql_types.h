#pragma once

#include <string>

#include "lakefeed/core/batch.h"

namespace lakefeed::sync {

/// The Delta type for a name in `type_overrides`, which may be written for any of our databases.
Result<TypePtr> DeltaTypeForSql(const std::string& sql_type);

}  // namespace lakefeed::sync
