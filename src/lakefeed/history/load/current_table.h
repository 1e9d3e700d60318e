#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakefeed/history/format/history_table.h"
#include "lakefeed/history/index/workspace.h"

// A plain table of a history's current rows. Each of its commits names the version of the history
// that it stands for, so it can catch up from the history alone, whenever it was left behind.
namespace lakefeed::history {

/// The location of the history whose current rows `table` has, if it is such a table.
std::optional<std::string> HistoryOfCurrentTable(const delta::Table& table);

/// Whether that history is there, and lists the table.
bool IsStillKept(const delta::Table& table);

/// `location` as the history records it. Refuses a folder that has anything else in it.
Result<std::string> ClaimCurrentTable(const delta::Table& history, const std::string& location,
                                      const StringMap& storage_options);

/// Brings the recorded tables up to date, and returns them. Of those that are missing, only
/// `claimed` is made.
Result<std::vector<delta::Table>> TendCurrentTables(const Workspace& workspace,
                                                    const HistoryTable& history,
                                                    const std::string& claimed = "");

}  // namespace lakefeed::history
