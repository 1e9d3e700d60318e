#pragma once

#include "lakefeed/db/source.h"

namespace lakefeed::db {

/// A request for all rows and columns, each in the best type that holds its values.
Result<ScanRequest> RequestAll(Source& source, int64_t batch_bytes);

/// The batches of a scan do not carry their columns' names. This is their schema with the names.
SchemaPtr NamedSchema(const Relation& relation, const ScanRequest& request);

}  // namespace lakefeed::db
