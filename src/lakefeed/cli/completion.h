#pragma once

#include <vector>

#include "lakefeed/cli/command.h"

namespace lakefeed::cli {

/// Prints a shell's script for `commands`, as they are when it runs. They must outlive it.
Command CompletionCommand(const std::vector<Command>& commands);

}  // namespace lakefeed::cli
