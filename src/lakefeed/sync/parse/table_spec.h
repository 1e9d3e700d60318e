#pragma once

#include "lakefeed/sync/job.h"
#include "lakefeed/sync/parse/node.h"

namespace lakefeed::sync {

/// Checks the keys of an entry or of `defaults`, and gives each its main spelling.
Node CheckedEntry(const Node& node, std::string_view what, NodeReader& in);

/// `entry` and `defaults` come from CheckedEntry. Of `job`, only its two ends are read.
TableSpec ReadTableSpec(const std::string& name, const Node& entry, const Node& defaults,
                        const Job& job, NodeReader& in);

}  // namespace lakefeed::sync
