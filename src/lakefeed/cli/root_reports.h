#pragma once

#include <string>

#include "lakefeed/core/json.h"

// The results of the commands over a ROOT, as people read them.
namespace lakefeed::cli {

std::string ChoreSummary(const Json& result);

/// What erase says before it asks. `plan` is the result of its dry run.
std::string EraseWarning(const Json& plan);

std::string StatusTable(const Json& result);

}  // namespace lakefeed::cli
