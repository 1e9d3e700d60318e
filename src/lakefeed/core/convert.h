#pragma once

#include <cstdint>
#include <vector>

#include "lakefeed/core/batch.h"

namespace lakefeed {

/// Whether `wide` holds every value of `narrow` unchanged. Text does not count as wider.
bool HoldsEveryValue(const arrow::DataType& wide, const arrow::DataType& narrow);

bool CanConvert(const arrow::DataType& from, const arrow::DataType& to);

struct Converted {
  ArrayPtr values;
  std::vector<int64_t> misfit_rows;  ///< Rows that the new type cannot hold; they became NULL.
  int64_t rounded = 0;               ///< Values that a floating-point type holds only nearly.
};

/// Changes the type of `values`, accounting for each value that it could not keep.
Result<Converted> Convert(const ArrayPtr& values, const TypePtr& to);

}  // namespace lakefeed
