#pragma once

#include <cstddef>
#include <functional>
#include <memory>

#include "lakefeed/core/row_set.h"
#include "lakefeed/delta/scan/file_reader.h"

// Ways to get at row groups, for readers that are not plain scans.
namespace lakefeed::delta {

/// Like RowGroupsOf, for the rows at `positions`, whatever the file's deletion vector says.
/// Little is decoded before the first and after the last of them in each group.
Result<NextStream> RowGroupsAt(const Table& table, DataFile file, const SchemaPtr& fields,
                               RowSet positions, const Budget& budget, const Filter& skip_by = {});

/// The groups of `open(0)`, `open(1)` and so on. In a store each is a round trip, so with `ahead`
/// the next few are opened meanwhile.
NextStream GroupsInTurn(size_t count, std::function<Result<NextStream>(size_t)> open, bool ahead);

/// All groups as one stream, which the caller's thread reads.
ReaderPtr OneAfterAnother(const SchemaPtr& fields, NextStream groups);

}  // namespace lakefeed::delta
