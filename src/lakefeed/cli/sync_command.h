#pragma once

#include <filesystem>
#include <functional>

#include "lakefeed/cli/command.h"
#include "lakefeed/sync/job.h"

namespace lakefeed::cli {

/// Gives the functions of a job whose file is in this folder.
using FunctionsFor = std::function<Result<sync::Functions>(const std::filesystem::path&)>;

/// `command_line` is without the program's name.
Command SyncCommand(Names command_line, FunctionsFor functions_for);
Command InitCommand();

}  // namespace lakefeed::cli
