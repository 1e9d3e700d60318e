#pragma once

#include <optional>
#include <string>

#include "lakefeed/core/row_set.h"
#include "lakefeed/delta/log/actions.h"
#include "lakefeed/storage/storage.h"

// "Deletion Vectors" and "Deletion Vector Format" in the protocol.
namespace lakefeed::delta {

/// Empty for one that is inline.
std::optional<std::string> DeletionVectorPath(const DeletionVector& vector);

/// The deleted rows of a data file with `rows` rows: none if it has no deletion vector.
Result<RowSet> ReadDeletedRows(storage::Storage& storage, const DataFile& file, int64_t rows);

struct EncodedVector {
  DeletionVector descriptor;
  std::string path;
  std::string bytes;
};

/// A new file that holds `deleted` as its only deletion vector.
EncodedVector EncodeDeletionVector(const RowSet& deleted);

/// One that needs no file.
DeletionVector InlineDeletionVector(const RowSet& deleted);

}  // namespace lakefeed::delta
