#pragma once

#include "lakefeed/core/batch.h"

namespace lakefeed {

/// Arrow has several types for the same values, and Delta one. This is that one, or `type` itself
/// if there is no other. Decimals and nested types are left as they are.
TypePtr PlainType(const TypePtr& type);

}  // namespace lakefeed
