#pragma once

#include "lakefeed/cli/sync_command.h"

namespace lakefeed::cli {

/// Runs the command line, and returns its exit status. Without `functions_for`, a job that names
/// functions is handed to `python -m lakefeed._sync_main`, with the same arguments.
int Main(int argc, char** argv, const FunctionsFor& functions_for = {});

}  // namespace lakefeed::cli
