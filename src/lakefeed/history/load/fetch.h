#pragma once

#include <optional>
#include <string_view>

#include "lakefeed/history/load/detect.h"

// Asking the source for rows by their keys.
namespace lakefeed::history {

std::vector<db::ScanColumn> SourceKey(const Plan& plan);

/// Whether looking up `count` of `rows` is cheaper than reading all.
bool IsWorthFetching(int64_t count, int64_t rows);

/// Such a key cannot fail to lead back to its row.
bool KeyIsIntegers(const Plan& plan);

/// Reads the rows of `wanted`, and compares them with what it has for each. Empty if reading every
/// row would be cheaper, or if a key that is `Unread::kExpected` did not lead back to its row.
Result<std::optional<Changes>> FetchRows(const Session& session, const KeyIndex& index,
                                         const EntrySetPtr& wanted, std::string_view method,
                                         Unread unread = Unread::kExpected);

/// Without a snapshot, a scan can miss a row that moves. This looks again for each key that seems
/// gone, and leaves those that are there after all to the next load.
Status ConfirmDeletes(const Session& session, const KeyIndex& index, bool full_load,
                      Changes& changes);

}  // namespace lakefeed::history
