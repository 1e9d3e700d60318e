#pragma once

#include <string_view>

namespace lakefeed {

// CMakeLists.txt and pyproject.toml read the version from this line.
constexpr std::string_view kVersion = "0.1.0";

}  // namespace lakefeed
