#include "lakefeed/files/xlsx/cells.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include <fmt/format.h>

namespace lakefeed::files::xlsx {
namespace {

constexpr size_t kEscapeBytes = 7;

/// The four digits of `_xHHHH`, whatever follows them.
std::optional<uint32_t> DigitsAt(std::string_view text) {
  if (text.size() < kEscapeBytes || !text.starts_with("_x")) return std::nullopt;
  uint32_t unit = 0;
  const char* end = &text[kEscapeBytes - 1];
  if (std::from_chars(&text[2], end, unit, 16).ptr != end) return std::nullopt;
  return unit;
}

std::optional<uint32_t> EscapeAt(std::string_view text) {
  const auto unit = DigitsAt(text);
  return unit && text[kEscapeBytes - 1] == '_' ? unit : std::nullopt;
}

bool IsControl(char c) {
  return static_cast<uint8_t>(c) < ' ' && c != '\t' && c != '\n' && c != '\r';
}

bool IsNonCharacter(std::string_view text) {
  return text.starts_with("\xEF\xBF\xBE") || text.starts_with("\xEF\xBF\xBF");
}

// The escape of a character that follows the digits would supply the closing underscore.
bool ReadsAsEscape(std::string_view text) {
  if (!DigitsAt(text)) return false;
  const std::string_view rest = text.substr(kEscapeBytes - 1);
  return rest[0] == '_' || IsControl(rest[0]) || IsNonCharacter(rest);
}

void AppendUtf8(uint32_t point, std::string& out) {
  constexpr std::array<uint32_t, 3> kLimits = {0x80, 0x800, 0x10000};
  constexpr std::array<uint32_t, 4> kLeads = {0x00, 0xC0, 0xE0, 0xF0};
  auto more = std::ranges::upper_bound(kLimits, point) - kLimits.begin();
  out += static_cast<char>(kLeads[more] | (point >> (6 * more)));
  for (; more > 0; --more) out += static_cast<char>(0x80 | ((point >> (6 * (more - 1))) & 0x3F));
}

}  // namespace

std::string ColumnLetters(size_t column) {
  std::string letters;
  for (size_t rest = column + 1; rest > 0; rest = (rest - 1) / 26) {
    letters.insert(letters.begin(), static_cast<char>('A' + ((rest - 1) % 26)));
  }
  return letters;
}

void AppendEscaped(std::string_view text, std::string& out) {
  for (; !text.empty(); text.remove_prefix(1)) {
    const char c = text[0];
    if (c == '&' || c == '<' || c == '>' || c == '\r') {
      out += fmt::format("&#{};", int{c});
    } else if (IsControl(c) || (c == '_' && ReadsAsEscape(text))) {
      out += fmt::format("_x{:04X}_", int{c});
    } else if (c == '\xEF' && IsNonCharacter(text)) {
      out += text[2] == '\xBE' ? "_xFFFE_" : "_xFFFF_";
      text.remove_prefix(2);
    } else {
      out += c;
    }
  }
}

void AppendUnescaped(std::string_view text, std::string& out) {
  constexpr uint32_t kHigh = 0xD800;
  constexpr uint32_t kLow = 0xDC00;
  constexpr uint32_t kHalf = 0x400;
  for (size_t at = text.find("_x"); at != std::string_view::npos; at = text.find("_x")) {
    out += text.substr(0, at);
    text.remove_prefix(at);
    std::optional<uint32_t> point = EscapeAt(text);
    size_t used = kEscapeBytes;
    if (point && *point - kHigh < 2 * kHalf) {
      // Half a pair is no character, and stays as it is written.
      const uint32_t high = *point - kHigh;
      const uint32_t low = EscapeAt(text.substr(kEscapeBytes)).value_or(0) - kLow;
      point = high < kHalf && low < kHalf ? std::optional(0x10000 + (high * kHalf) + low)
                                          : std::nullopt;
      used *= 2;
    }
    AppendUtf8(point.value_or('_'), out);
    text.remove_prefix(point ? used : 1);
  }
  out += text;
}

}  // namespace lakefeed::files::xlsx
