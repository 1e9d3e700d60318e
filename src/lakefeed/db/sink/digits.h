#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace lakefeed::db::sink {

/// A finite number of any size.
struct Digits {
  bool negative = false;
  std::string whole;     ///< Without leading zeros.
  std::string fraction;  ///< With its trailing zeros.

  /// Without an exponent.
  std::string Text() const;
  std::string_view SignificantFraction() const;
};

std::optional<Digits> ParseDigits(std::string_view text);

/// One or more, and nothing else.
bool IsDigits(std::string_view text);

/// Whether both are numbers, and the same one.
bool SameNumber(std::string_view a, std::string_view b);

/// As in "007" and "+1": text that says more than its number does.
bool HasPadding(std::string_view number);

}  // namespace lakefeed::db::sink
