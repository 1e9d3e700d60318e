#pragma once

#include <string>
#include <string_view>

#include "lakefeed/delta/log/snapshot.h"

// Protocol versions and table features: what a table demands, and what this engine honours.
namespace lakefeed::delta {

/// Whether the protocol lists the feature, or implies it by its writer version.
bool Supports(const Protocol& protocol, std::string_view feature);

/// Refuses, by name, whatever would make this engine read the table wrongly.
Status CheckReadable(const Snapshot& snapshot);

/// Refuses, by name, whatever this engine would fail to uphold when writing.
Status CheckWritable(const Snapshot& snapshot);

/// The lowest protocol that covers the snapshot's own, and what its schema, properties and domains
/// use. Properties that only ask for a protocol are removed from it.
Result<Protocol> RequiredProtocol(Snapshot& snapshot);

}  // namespace lakefeed::delta
