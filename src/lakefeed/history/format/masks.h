#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lakefeed/core/batch.h"

namespace lakefeed::history {

enum class Mask : uint8_t { kNull, kHash };

/// Empty unless `name` is "null" or "hash".
std::optional<Mask> ParseMask(std::string_view name);

/// `given`, or else the variable LAKEFEED_MASK_KEY. It is an error if there is none.
Result<std::string> MaskKey(const std::string& given);

/// NULLs of the same type, or the HMAC-SHA-256 of each value's text in hex. NULL stays NULL.
Result<ArrayPtr> ApplyMask(const ArrayPtr& values, Mask mask, std::string_view key);

}  // namespace lakefeed::history
