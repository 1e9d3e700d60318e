#pragma once

#include <string>
#include <string_view>

#include "lakefeed/core/error.h"
#include "lakefeed/core/text.h"

namespace lakefeed::cli {

/// Replaces this process with `python -m module arguments...`, in the Python that the command was
/// installed for. It returns only if there is none; `purpose` is for that message.
Status RunInPython(const std::string& module, const Names& arguments, std::string_view purpose);

}  // namespace lakefeed::cli
