#pragma once

#include <functional>
#include <vector>

#include "lakefeed/delta/edit/clauses.h"

namespace lakefeed::delta {

Result<std::vector<int64_t>> RowsThatPass(const Candidates& rows, const Filter& filter);

/// Calls `body(rows, positions)` for each batch of a file's live rows. `rows` has the editor's
/// columns for which `needed` holds.
Status ForEachTargetBatch(
    const RowEditor& editor, const DataFile& file, const std::function<bool(int)>& needed,
    const Filter& skip_by,
    const std::function<Status(const Candidates&, const arrow::Int64Array&)>& body);

/// Carries out `clauses` on the rows of a file that pass `filter` and are not in `skipped`, and
/// adds those it replaces or deletes to `removed`.
Status ApplyToFile(int worker, const RowEditor& editor, const DataFile& file,
                   const ClauseList& clauses, const Filter& filter, const RowSet* skipped,
                   RowSet& removed);

/// Carries out one clause on all rows of the table that pass `where`.
Status ApplyWhere(RowEditor& editor, const Clause& clause, const std::string& where);

}  // namespace lakefeed::delta
