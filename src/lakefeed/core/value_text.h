#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lakefeed/core/batch.h"

namespace lakefeed {

/// Plain digits with exactly `scale` decimals: never an exponent.
std::string DecimalText(const arrow::Decimal128& unscaled, int scale);

/// Empty unless `text` is a number that `type` holds exactly.
std::optional<arrow::Decimal128> ParseDecimal(std::string_view text,
                                              const arrow::Decimal128Type& type);

/// The shortest text that reads back as the same number; NaN, Infinity and -Infinity by name.
std::string FloatText(double value);
std::string FloatText(float value);

/// A value that is not NULL as text, losing nothing. Lists, maps and structs become JSON.
std::string ValueText(const arrow::Array& array, int64_t row);

/// A value for a message: shortened, printable, and in quotes if it is text.
std::string ValueExcerpt(const arrow::Array& array, int64_t row);

/// A value as JSON. Numbers keep every digit; what JSON cannot hold becomes a string.
std::string ValueJson(const arrow::Array& array, int64_t row);

}  // namespace lakefeed
