#pragma once

#include <cstdint>
#include <string>

#include "lakefeed/history/format/history_table.h"

namespace lakefeed::history {

enum class Dialect : uint8_t { kSpark, kDuckDb };

/// A name in the dialect's quotes.
std::string Identifier(std::string_view name, Dialect dialect);

/// The table by its location, for a FROM clause.
std::string ScanSql(const delta::Table& table, Dialect dialect);

/// A query for the current rows of the history that the SQL `table` names.
std::string CurrentRowsSql(const HistoryTable& history, const std::string& table, Dialect dialect);

/// A CREATE VIEW statement for the table's current rows.
std::string CurrentViewSql(const HistoryTable& history, Dialect dialect);

}  // namespace lakefeed::history
