#pragma once

#include "lakefeed/core/batch.h"

namespace lakefeed::delta {

/// Variants with a `typed_value`, as Parquet's "Variant Shredding" has them, put back together as
/// VariantType().
Result<ArrayPtr> Unshred(const arrow::StructArray& variants);

}  // namespace lakefeed::delta
