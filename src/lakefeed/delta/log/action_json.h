#pragma once

#include <functional>
#include <string>

#include "lakefeed/core/error.h"
#include "lakefeed/delta/log/actions.h"

namespace lakefeed::delta {

/// Calls `body(name, json)` for each action, with `commitInfo` first.
Status ForEachAction(const Actions& actions,
                     const std::function<Status(const char*, const Json&)>& body);

/// The text of a commit file.
std::string FormatActions(const Actions& actions);

}  // namespace lakefeed::delta
