#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lakefeed::files {

struct NumberText {
  std::string plain;  ///< As from_chars reads it: no grouping, and a point before the fraction.
  int64_t whole_digits = 0;
  int64_t scale = 0;
  bool integer = true;  ///< Written with neither a fraction nor an exponent.
  bool finite = true;
  bool grouped = false;  ///< Written with thousands separators.
  bool code = false;     ///< More likely a label, such as 007, +4930123456 or 12E3.
};

/// Reads a number as people write it, given that `decimal_mark` begins the fraction.
std::optional<NumberText> ReadNumber(std::string_view text, char decimal_mark);

/// Whether the nearest floating-point number prints as the same digits.
bool FitsDouble(const NumberText& number);
bool FitsFloat(const NumberText& number);

}  // namespace lakefeed::files
