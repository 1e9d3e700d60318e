#pragma once

#include <string>

#include "lakefeed/core/context.h"

namespace lakefeed::sync {

/// A commented job file for the tables of `schemas`, or of all schemas. It holds no password.
Result<std::string> StarterJob(const std::string& source, const std::string& target,
                               const Names& schemas, Context& context);

}  // namespace lakefeed::sync
