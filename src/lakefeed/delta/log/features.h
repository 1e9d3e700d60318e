#pragma once

#include <string>

#include "lakefeed/delta/log/snapshot.h"

// Protocol versions and table features: what a table demands, and what this engine honours.
namespace lakefeed::delta {

/// Refuses, by name, whatever would make this engine read the table wrongly.
Status CheckReadable(const Snapshot& snapshot);

/// Refuses, by name, whatever this engine would fail to uphold when writing.
Status CheckWritable(const Snapshot& snapshot);

/// The lowest protocol that covers both `current` and the types in `schema`.
Protocol ProtocolFor(Protocol current, const arrow::Schema& schema);

}  // namespace lakefeed::delta
