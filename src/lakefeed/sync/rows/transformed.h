#pragma once

#include <memory>
#include <string>

#include "lakefeed/db/source.h"
#include "lakefeed/sync/job.h"

namespace lakefeed::sync {

struct Transformation {
  Transform function;
  std::string filter;
  /// The columns as they were last time, for those that have no value now. May be null.
  SchemaPtr earlier;
  bool first_batch_only = false;
};

/// Passes the rows of `source` through a function and into scratch space, and gives them as a
/// source of their own that ignores filters. Its columns are those of all batches together, which
/// is why they cannot be streamed. Its `estimated_rows` is exact. The caller confirms the
/// snapshot of `source`, which it may read again first.
Result<std::unique_ptr<db::Source>> Transformed(db::Source& source, const TableSpec& spec,
                                                const Transformation& transformation,
                                                const Budget& budget, Context& context);

}  // namespace lakefeed::sync
