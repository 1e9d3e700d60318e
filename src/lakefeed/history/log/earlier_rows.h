#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/history/load/session.h"

// Two places that may have the values a change left out. `plan` is from PlanForLog, and `columns`
// are positions in it. Keys are encoded as they are stored.
namespace lakefeed::history {

/// The stored keys of `batch`, whose columns at `positions` are the key as the source has it.
Result<EncodedKeys> StoredKeys(const Plan& plan, const db::SourceBatch& batch,
                               const std::vector<int>& positions);

/// Reads rows from the source as they are now, by its index. Calls `found(key, writer, row)` with
/// the low bits of each one's row version, and its `columns` as the source has them. Finds nothing
/// if the source's definition no longer has `fingerprint`.
Status FetchPresentRows(
    const Session& session, const Plan& plan, const std::string& fingerprint, const Names& raw_keys,
    const std::vector<int>& columns,
    const std::function<Status(std::string_view, uint32_t, const BatchPtr&)>& found);

/// Reads the table's current rows for `keys`. Calls `found(key, row)` with all the plan's columns,
/// of which only `columns` are filled. It reads the key column of the files that may have them.
Status FindStoredRows(const Session& session, const Plan& plan, const Names& keys,
                      const std::vector<int>& columns,
                      const std::function<Status(std::string_view, const BatchPtr&)>& found);

}  // namespace lakefeed::history
