#pragma once

#include "lakefeed/delta/log/table.h"
#include "lakefeed/history/options.h"

namespace lakefeed::history {

/// The size, columns and protocol of any Delta table, and the settings of a history table.
Result<Json> DescribeTable(const delta::Table& table);

/// The data files that can have rows for which `where` holds; all of them if it is empty.
Result<Json> DescribeFiles(const delta::Table& table, const std::string& where);

/// Connects and, if a table or a query is given, says how it would be loaded. Writes nothing.
Result<Json> DescribeSource(const LoadOptions& options, Context& context);

}  // namespace lakefeed::history
