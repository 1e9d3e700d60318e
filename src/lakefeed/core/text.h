#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace lakefeed {

using Names = std::vector<std::string>;

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }

/// Whether a name without quotes may have this byte: a letter of any script, a digit or `_`.
constexpr bool IsWordByte(char c) {
  return IsDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' ||
         static_cast<unsigned char>(c) >= 0x80;
}

/// Lower-cases ASCII letters only.
std::string Lower(std::string_view text);

/// Lower-cases every script, as readers do when they match column names.
std::string FoldCase(std::string_view text);

/// The position of `name` in `names`; failing that, of the only one that differs just in case.
std::optional<int> FindName(const Names& names, std::string_view name);

std::string_view Strip(std::string_view text, std::string_view characters = " \t\r\n");
std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to);
std::string Join(std::span<const std::string> parts, std::string_view separator = ", ");

/// Wraps `text` in `quote` and doubles the quotes inside, as SQL does.
std::string Quote(std::string_view text, char quote = '"');

std::string PercentEncode(std::string_view text, std::string_view also_safe = "");

/// Empty if a percent sign is not followed by two hex digits.
std::optional<std::string> PercentDecode(std::string_view text);
/// Text that does not decode is taken as it is.
std::string DecodedUrl(std::string_view text);

std::string Hex(std::string_view bytes);
bool IsUtf8(std::string_view text);

/// Escapes control characters and invalid UTF-8, so that users' text cannot drive a terminal.
std::string Printable(std::string_view text);

/// Cuts `text` to at most `max_bytes`, on a character boundary.
std::string_view Utf8Prefix(std::string_view text, size_t max_bytes);

/// A shortened, printable form of a value, for messages.
std::string Excerpt(std::string_view text);

/// 1234567 as "1,234,567".
std::string WithCommas(int64_t number);

/// "1 row", "2,000 rows".
std::string Counted(int64_t number, std::string_view noun);

/// Empty unless the whole of `text` is a number that fits.
template <typename Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number value{};
  const char* end = std::to_address(text.end());
  const auto parsed = std::from_chars(std::to_address(text.begin()), end, value);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return value;
}

template <typename Range, typename Value>
bool Contains(const Range& range, const Value& value) {
  return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

}  // namespace lakefeed
