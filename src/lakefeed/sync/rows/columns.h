#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/db/source.h"
#include "lakefeed/sync/job.h"

// The columns that a table's entry names, among those of its source.
namespace lakefeed::sync {

/// By its own name, or by the one that `rename` gives it. `key` is the entry's key that names it.
Result<int> FindColumn(const db::Relation& relation, const TableSpec& spec, const std::string& name,
                       std::string_view key);

/// What `map` has for a column, under its name in any letter case. Empty if nothing.
std::string ValueFor(const StringMap& map, const std::string& name);

/// What `columns` are read as: the entry's `types` where the source can give them, and otherwise
/// their own. `request.filter` has the rows that open types are chosen from.
Status ChooseScanColumns(db::Source& source, const TableSpec& spec, const std::vector<int>& columns,
                         const std::vector<int>& as_text, db::ScanRequest& request);

/// A request for rows in the entry's order and batch size, without its columns.
Result<db::ScanRequest> RequestFor(db::Source& source, const TableSpec& spec,
                                   const std::string& filter, const Budget& budget);

Status MisfitError(const db::Column& column, const std::string& what);

}  // namespace lakefeed::sync
