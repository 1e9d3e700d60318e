#pragma once

#include "lakefeed/cli/command.h"

namespace lakefeed::cli {

Command ExportCommand();
Command ImportCommand();

/// How to read a file of rows.
Flags FileFlags();

}  // namespace lakefeed::cli
