#pragma once

#include "lakefeed/cli/command.h"

// These only read their flags. The Python package, which has DuckDB, does the work.
namespace lakefeed::cli {

Command SqlCommand();
Command StreamCommand();

}  // namespace lakefeed::cli
