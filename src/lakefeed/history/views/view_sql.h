#pragma once

#include <cstdint>
#include <string>

#include "lakefeed/history/format/history_table.h"

namespace lakefeed::history {

enum class Dialect : uint8_t { kSpark, kDuckDb };

/// A CREATE VIEW statement for the table's current rows.
std::string CurrentViewSql(const HistoryTable& history, Dialect dialect);

}  // namespace lakefeed::history
