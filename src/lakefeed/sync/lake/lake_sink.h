#pragma once

#include <memory>
#include <optional>

#include "lakefeed/db/sink.h"
#include "lakefeed/delta/log/table.h"

namespace lakefeed::sync {

/// A sink for a plain Delta table, which need not exist. Its watermarks are a table property.
/// `masks` must have those of Projection by the time of Prepare, and `version` follows the table's.
/// Like `context`, both must outlive the sink.
Result<std::unique_ptr<db::Sink>> LakeSink(const delta::Table& table, const Budget& budget,
                                           const StringMap& masks, std::optional<int64_t>& version,
                                           Context& context);

}  // namespace lakefeed::sync
