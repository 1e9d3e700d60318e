#pragma once

#include <string>
#include <string_view>

#include "lakefeed/core/error.h"
#include "lakefeed/delta/log/actions.h"

namespace lakefeed::delta {

/// Parses a file of the log with one JSON action on each line. Unknown actions are ignored.
Result<Actions> ParseActions(std::string text);

/// Adds one action that is not about a data file. Unknown actions are ignored.
Status AddTableAction(std::string_view name, const Json& body, Actions& actions);

}  // namespace lakefeed::delta
