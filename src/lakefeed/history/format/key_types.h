#pragma once

#include "lakefeed/core/convert.h"

namespace lakefeed::history {

/// Whether any two values that differ still do after that conversion.
inline bool KeepsValuesApart(const arrow::DataType& from, const arrow::DataType& to) {
  return to.id() == arrow::Type::STRING || HoldsEveryValue(to, from) ||
         (from.id() == arrow::Type::TIMESTAMP && to.id() == arrow::Type::TIMESTAMP);
}

}  // namespace lakefeed::history
