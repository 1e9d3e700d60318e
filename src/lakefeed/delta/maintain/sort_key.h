#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/text.h"

namespace lakefeed::delta {

/// Gives rows keys whose byte order is the order to store them in.
class SortKeys {
 public:
  /// By the columns in turn, NULL first; or along a Z-order curve through them. The curve uses each
  /// column's ranks within `sample`, so that skewed values spread evenly.
  SortKeys(const arrow::ArrayVector& sample, bool z_order);

  /// Each key ends in its row's number, counted from `first_row`, so no two are equal.
  Names Of(const arrow::ArrayVector& columns, int64_t first_row) const;

 private:
  std::vector<Names> quantiles_;  ///< For each column; empty unless in Z-order.
};

}  // namespace lakefeed::delta
