#pragma once

#include <cstdint>
#include <vector>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/ordered_reader.h"
#include "lakefeed/delta/log/table.h"
#include "lakefeed/delta/scan/pruning.h"

namespace lakefeed::delta {

/// The row groups of one data file, each as a stream that any thread may read. They give `fields`,
/// which are fields of the table's schema or row facts, for the rows that are not deleted. Groups
/// that cannot pass `skip_by` are left out, but rows are not filtered. Errors name the file.
Result<NextStream> RowGroupsOf(const Table& table, const DataFile& file, const SchemaPtr& fields,
                               const Budget& budget, const Filter& skip_by = {});

/// The same as one stream.
Result<ReaderPtr> ReadFile(const Table& table, const DataFile& file, const SchemaPtr& fields,
                           const Budget& budget, const Filter& skip_by = {});

/// The rows stored in a file, deleted ones too, from its statistics or else its footer.
Result<int64_t> CountRows(const Table& table, const DataFile& file);

Result<int64_t> CountLiveRows(const Table& table);

/// The named fields of `schema`, in the order given. Letter case matters only where it must.
Result<SchemaPtr> SelectFields(const SchemaPtr& schema, const Names& names);

}  // namespace lakefeed::delta
