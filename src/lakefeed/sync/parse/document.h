#pragma once

#include <string>

#include "lakefeed/core/context.h"
#include "lakefeed/sync/parse/node.h"

namespace lakefeed::sync {

/// A YAML or JSON file, with its aliases and each `${VAR}` in a value expanded.
Result<Node> ReadDocument(const std::string& path, Context& context);

/// Without lines, and with nothing expanded.
Result<Node> DocumentOf(const Json& json);

}  // namespace lakefeed::sync
