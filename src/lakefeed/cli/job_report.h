#pragma once

#include <string>
#include <string_view>

#include "lakefeed/sync/result.h"

namespace lakefeed::cli {

/// A line for each table, then what needs attention. `verbose` is as in sync::ParsedJob.
std::string JobSummary(const sync::JobResult& result, std::string_view verbose);

}  // namespace lakefeed::cli
