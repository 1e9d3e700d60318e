#pragma once

#include <vector>

#include "lakefeed/sync/copy/projection.h"

namespace lakefeed::sync {

struct CopyPlan {
  db::SinkPlan sink;
  std::vector<db::ScanColumn> key;  ///< The source's columns behind `sink.key`.
};

/// What `mode` asks of a sink for these columns. It adds the mode's own column to `projection`.
Result<CopyPlan> PlanCopy(CopyMode mode, const TableSpec& spec, const db::Source& source,
                          const std::vector<db::ScanColumn>& scanned, Projection& projection,
                          Context& context);

bool Replaces(CopyMode mode);

}  // namespace lakefeed::sync
