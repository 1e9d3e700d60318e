#pragma once

#include <memory>
#include <optional>

#include "lakefeed/db/sink.h"
#include "lakefeed/delta/log/table.h"

namespace lakefeed::sync {

/// A sink for a plain Delta table, which need not exist. Its watermarks are a table property.
/// `version` follows the table's, and like `context` must outlive the sink.
Result<std::unique_ptr<db::Sink>> LakeSink(const delta::Table& table, const Budget& budget,
                                           std::optional<int64_t>& version, Context& context);

}  // namespace lakefeed::sync
