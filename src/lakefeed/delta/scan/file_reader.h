#pragma once

#include <cstdint>
#include <vector>

#include "lakefeed/core/budget.h"
#include "lakefeed/delta/log/table.h"

namespace lakefeed::delta {

/// Streams the given fields of the table's schema from one data file. A column that the file
/// lacks reads as NULL. Errors name the file.
Result<ReaderPtr> ReadFile(const Table& table, const DataFile& file, const SchemaPtr& fields,
                           const Budget& budget);

/// The rows stored in a file, from its statistics or else its footer.
Result<int64_t> CountRows(const Table& table, const DataFile& file);

/// The named fields of `schema`, in the order given. Letter case matters only where it must.
Result<SchemaPtr> SelectFields(const SchemaPtr& schema, const Names& names);

}  // namespace lakefeed::delta
