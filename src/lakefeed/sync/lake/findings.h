#pragma once

#include <string>

#include "lakefeed/db/sink.h"
#include "lakefeed/delta/log/table.h"

namespace lakefeed::sync {

/// As db::Sink::Examine. Of a history table, the current rows count.
Result<db::Findings> Examine(const delta::Table& table, const db::Expectations& expectations,
                             const Budget& budget, Context& context);

/// The rows for which the SQL `where` holds.
Result<int64_t> CountWhere(const delta::Table& table, const std::string& where,
                           const Budget& budget);

}  // namespace lakefeed::sync
