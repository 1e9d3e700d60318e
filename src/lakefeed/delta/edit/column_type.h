#pragma once

#include <string_view>

#include "lakefeed/core/batch.h"

namespace lakefeed::delta {

/// As ParseTypeName, with `struct<name:T,...>`, `array<T>` and `map<K,V>` inside one another.
Result<TypePtr> ParseColumnType(std::string_view text);

}  // namespace lakefeed::delta
