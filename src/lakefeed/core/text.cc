#include "lakefeed/core/text.h"

#include <clocale>
#include <cstring>
#include <cwctype>

#include <arrow/result.h>
#include <arrow/util/utf8.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace lakefeed {
namespace {

constexpr size_t kExcerptBytes = 60;

bool IsContinuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0U) == 0x80U; }

size_t SequenceLength(uint8_t lead) {
  if (lead < 0xC0) return 1;
  if (lead < 0xE0) return 2;
  return lead < 0xF0 ? 3 : 4;
}

bool IsAscii(std::string_view text) {
  uint64_t seen = 0;
  size_t at = 0;
  for (; at + 8 <= text.size(); at += 8) {
    uint64_t word = 0;
    std::memcpy(&word, &text[at], 8);
    seen |= word;
  }
  for (; at < text.size(); ++at) seen |= static_cast<uint8_t>(text[at]);
  return (seen & 0x8080808080808080ULL) == 0;
}

}  // namespace

std::string Lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string FoldCase(std::string_view text) {
  if (IsAscii(text)) return Lower(text);
  static auto* const kUnicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  auto wide = arrow::util::UTF8ToWideString(text);
  if (kUnicode == nullptr || !wide.ok()) return Lower(text);
  for (wchar_t& c : *wide) c = static_cast<wchar_t>(towlower_l(c, kUnicode));
  return arrow::util::WideStringToUTF8(*wide).ValueOr(Lower(text));
}

std::optional<int> FindName(const Names& names, std::string_view name) {
  const auto exact = std::ranges::find(names, name);
  if (exact != names.end()) return static_cast<int>(exact - names.begin());
  const std::string folded = FoldCase(name);
  if (std::ranges::count(names, folded, FoldCase) != 1) return std::nullopt;
  return static_cast<int>(std::ranges::find(names, folded, FoldCase) - names.begin());
}

std::string_view Strip(std::string_view text, std::string_view characters) {
  const size_t begin = text.find_first_not_of(characters);
  if (begin == std::string_view::npos) return text.substr(0, 0);
  return text.substr(begin, text.find_last_not_of(characters) - begin + 1);
}

std::string ReplaceAll(std::string_view text, std::string_view from, std::string_view to) {
  std::string out;
  for (size_t at = text.find(from); at != std::string_view::npos; at = text.find(from)) {
    out.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return out.append(text);
}

std::string Join(std::span<const std::string> parts, std::string_view separator) {
  return fmt::format("{}", fmt::join(parts, separator));
}

std::string Quote(std::string_view text, char quote) {
  const std::string mark(1, quote);
  return mark + ReplaceAll(text, mark, mark + mark) + mark;
}

std::string PercentEncode(std::string_view text, std::string_view also_safe) {
  std::string out;
  for (const char c : text) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    if (plain || Contains(std::string_view("-._~"), c) || Contains(also_safe, c)) {
      out += c;
    } else {
      out += fmt::format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
  return out;
}

std::optional<std::string> PercentDecode(std::string_view text) {
  std::string out;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '%') {
      out += text[at];
      continue;
    }
    if (at + 2 >= text.size()) return std::nullopt;
    uint8_t byte = 0;
    const char* digits = &text[at + 1];
    if (std::from_chars(digits, digits + 2, byte, 16).ptr != digits + 2) return std::nullopt;
    out += static_cast<char>(byte);
    at += 2;
  }
  return out;
}

std::string DecodedUrl(std::string_view text) {
  return PercentDecode(text).value_or(std::string(text));
}

std::string Hex(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string out;
  out.reserve(bytes.size() * 2);
  for (const char c : bytes) {
    out += kDigits[static_cast<uint8_t>(c) >> 4U];
    out += kDigits[static_cast<uint8_t>(c) & 15U];
  }
  return out;
}

bool IsUtf8(std::string_view text) {
  if (IsAscii(text)) return true;
  arrow::util::InitializeUTF8();
  return arrow::util::ValidateUTF8(text);
}

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const auto lead = static_cast<uint8_t>(text[0]);
    std::string_view character = text.substr(0, SequenceLength(lead));
    const bool valid = IsUtf8(character);
    if (!valid) character = text.substr(0, 1);
    const bool control = lead < 0x20 || lead == 0x7F ||
                         (valid && lead == 0xC2 && static_cast<uint8_t>(character[1]) < 0xA0);
    if (lead == '\n' || lead == '\t') {
      out += lead == '\n' ? "\\n" : "\\t";
    } else if (!valid || control) {
      for (const char c : character) out += fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
    } else {
      out += character;
    }
    text.remove_prefix(character.size());
  }
  return out;
}

std::string_view Utf8Prefix(std::string_view text, size_t max_bytes) {
  if (text.size() <= max_bytes) return text;
  while (max_bytes > 0 && IsContinuation(text[max_bytes])) --max_bytes;
  return text.substr(0, max_bytes);
}

std::string Excerpt(std::string_view text) {
  return Printable(Utf8Prefix(text, kExcerptBytes)) + (text.size() > kExcerptBytes ? "..." : "");
}

std::string WithCommas(int64_t number) {
  std::string digits = std::to_string(number);
  const size_t sign = number < 0 ? 1 : 0;
  for (size_t at = digits.size(); at > sign + 3; at -= 3) digits.insert(at - 3, 1, ',');
  return digits;
}

std::string Counted(int64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", WithCommas(number), noun, number == 1 ? "" : "s");
}

}  // namespace lakefeed
