#pragma once

#include <vector>

#include "lakefeed/cli/command.h"

namespace lakefeed::cli {

/// erase, prune, migrate, status and catalog.
std::vector<Command> RootCommands();

}  // namespace lakefeed::cli
