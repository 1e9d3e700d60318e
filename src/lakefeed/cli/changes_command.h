#pragma once

#include "lakefeed/cli/command.h"

namespace lakefeed::cli {

Command ChangeFeedCommand();

}  // namespace lakefeed::cli
