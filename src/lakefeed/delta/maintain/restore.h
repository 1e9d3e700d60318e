#pragma once

#include <cstdint>

#include "lakefeed/delta/write/transaction.h"

namespace lakefeed::delta {

/// Makes a new version with the rows, schema and properties of an earlier one. The protocol stays.
Result<Outcome> Restore(const Table& table, int64_t version, const CommitOptions& options,
                        Context& context);

}  // namespace lakefeed::delta
