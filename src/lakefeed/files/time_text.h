#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lakefeed/core/calendar.h"

namespace lakefeed::files {

/// Reads a date with an optional time, as people write them. `day_first` decides 01/02/2024.
std::optional<ParsedTime> ReadTime(std::string_view text, bool day_first);

/// Reads a date by a strptime pattern, or else as ISO 8601. A time may follow the pattern.
std::optional<ParsedTime> ReadFormattedTime(std::string_view text, const std::string& pattern);

/// Whether `text` would be a date if its century were known, such as 31/01/24.
bool HasShortYear(std::string_view text);

Status CheckDateFormat(const std::string& pattern);

}  // namespace lakefeed::files
