#pragma once

#include <string>

#include "lakefeed/delta/edit/options.h"

// Each operation works on the latest version of the table, makes one commit or none, and is tried
// again when another writer gets in its way.
namespace lakefeed::delta {

/// Creates the table if need be. `data` is read once.
Result<Outcome> Write(storage::StoragePtr storage, const ReaderPtr& data,
                      const WriteOptions& options, Context& context);

/// Adds files with the rows of `data` to `transaction`, and returns the number of rows.
Result<int64_t> WriteRows(const ReaderPtr& data, const ChangeOptions& options,
                          Transaction& transaction, Context& context);

/// Like Write, for rows that this process does not have. `write` does what WriteRows would, in
/// each attempt.
Result<Outcome> WriteElsewhere(storage::StoragePtr storage, const SchemaPtr& schema,
                               const std::function<Result<int64_t>(Transaction&)>& write,
                               const WriteOptions& options, Context& context);

/// An empty `where` means every row.
Result<Outcome> Delete(const Table& table, const std::string& where, const ChangeOptions& options,
                       Context& context);

/// `values` has SQL for each column to set.
Result<Outcome> Update(const Table& table, const StringMap& values, const std::string& where,
                       const ChangeOptions& options, Context& context);

Result<Outcome> Merge(const Table& table, const ReaderPtr& data, const MergeSpec& spec,
                      SchemaMode schema_mode, const ChangeOptions& options, Context& context);

}  // namespace lakefeed::delta
