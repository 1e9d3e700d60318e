#pragma once

#include <cstdint>
#include <vector>

#include "lakefeed/delta/log/schema.h"
#include "lakefeed/delta/write/row_rules.h"

// How the columns of a user's data become the columns of a table.
namespace lakefeed::delta {

/// The schema of a new table for data like this. Columns keep NOT NULL and their Delta metadata.
Result<SchemaPtr> SchemaFor(const arrow::Schema& data);

/// `table` with the columns and struct fields that only `data` has added to it.
Result<SchemaPtr> MergeSchemas(const arrow::Schema& table, const arrow::Schema& data);

/// For each column of `table`, its position in `data` or -1. Refuses data with other columns too,
/// unless `ignore_others`.
Result<std::vector<int>> MatchColumns(const arrow::Schema& table, const arrow::Schema& data,
                                      bool ignore_others);

/// A column of the user's in the type of `field`. Errors name the column.
Result<ArrayPtr> ConformColumn(const ArrayPtr& values, const arrow::Field& field);

/// `data` as rows of the table, with the columns that it lacks filled in by the table's rules.
Result<ReaderPtr> AsTableRows(ReaderPtr data, const Snapshot& table);

}  // namespace lakefeed::delta
