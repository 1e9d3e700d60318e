#pragma once

#include "lakefeed/core/budget.h"
#include "lakefeed/db/source.h"

namespace lakefeed::db {

/// All rows and columns, each in the best type that holds its values. The source and the context
/// must outlive the reader.
Result<ReaderPtr> ReadAll(Source& source, const Budget& budget, Context& context);

/// The batches of a scan do not carry their columns' names. This is their schema with the names.
SchemaPtr NamedSchema(const Relation& relation, const ScanRequest& request);

}  // namespace lakefeed::db
