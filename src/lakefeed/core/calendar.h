#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lakefeed/core/error.h"

namespace lakefeed {

constexpr int64_t kMicrosPerSecond = 1'000'000;
constexpr int64_t kMicrosPerDay = 86'400 * kMicrosPerSecond;

// Years 1 to 9999, counted from 1970-01-01: the range that every Delta reader handles.
constexpr int64_t kMinDays = -719'162;
constexpr int64_t kMaxDays = 2'932'896;
constexpr int64_t kMinMicros = kMinDays * kMicrosPerDay;
constexpr int64_t kMaxMicros = ((kMaxDays + 1) * kMicrosPerDay) - 1;

int64_t NowMicros();
int64_t NowMillis();
int64_t FloorDivide(int64_t value, int64_t divisor);

std::string FormatDate(int64_t days);

/// "2024-01-31 08:00:00.25": the fraction has no trailing zeros.
std::string FormatTimestamp(int64_t micros);

/// "2024-01-31T08:00:00.250000Z".
std::string FormatInstant(int64_t micros);

struct ParsedTime {
  int64_t micros = 0;  ///< In UTC if there is a zone.
  bool has_time = false;
  bool has_zone = false;
};

/// Reads an ISO 8601 date, with an optional time and zone. Empty if anything would be lost.
std::optional<ParsedTime> ParseIsoTime(std::string_view text);

/// Reads "interval 7 days", "36 hours" or "90m" as milliseconds.
std::optional<int64_t> ParseDurationMs(std::string_view text);

/// Reads a time that a user typed. Without a zone it is UTC.
Result<int64_t> ParseInstant(std::string_view text);

}  // namespace lakefeed
