#include "lakefeed/db/postgres/log/text_values.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "lakefeed/core/calendar.h"
#include "lakefeed/db/postgres/log/messages.h"

namespace lakefeed::db::postgres {
namespace {

template <typename Number>
bool PutNumber(std::string_view text, std::string& out) {
  const auto number = ParseNumber<Number>(text);
  if (number) PutBigEndian(out, *number);
  return number.has_value();
}

bool PutNumeric(std::string_view text, std::string& out) {
  const auto put_header = [&](int64_t groups, int64_t weight, uint16_t sign) {
    for (const int64_t word : {groups, weight, int64_t{sign}, int64_t{0}})
      PutBigEndian(out, static_cast<uint16_t>(word));
    return true;
  };
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  if (text == "NaN") return put_header(0, 0, 0xC000);
  if (text == "Infinity") return put_header(0, 0, 0xD000);
  const size_t point = std::min(text.find('.'), text.size());
  std::string digits((4 - (point % 4)) % 4, '0');
  digits += text.substr(0, point);
  const int64_t weight = (std::ssize(digits) / 4) - 1;
  digits += text.substr(std::min(point + 1, text.size()));
  if (point == 0 || !std::ranges::all_of(digits, IsDigit)) return false;
  digits.append((4 - (digits.size() % 4)) % 4, '0');
  put_header(std::ssize(digits) / 4, weight, negative ? 0x4000 : 0);
  for (size_t at = 0; at < digits.size(); at += 4) {
    PutNumber<uint16_t>(std::string_view(digits).substr(at, 4), out);
  }
  return true;
}

// Every locale prints all the digits of the stored integer, and marks a debt in one of two ways.
bool PutMoney(std::string_view text, std::string& out) {
  std::string digits = text.find_first_of("-(") == std::string_view::npos ? "" : "-";
  std::ranges::copy_if(text, std::back_inserter(digits), IsDigit);
  return PutNumber<int64_t>(digits, out);
}

template <typename Count>
bool PutTime(std::string_view text, int64_t unit_micros, std::string& out) {
  using Limits = std::numeric_limits<Count>;
  const std::optional<ParsedTime> time = ParseIsoTime(text);
  if (time) {
    PutBigEndian(out, static_cast<Count>((time->micros - kEpochGapMicros) / unit_micros));
  } else if (text.ends_with("infinity")) {
    PutBigEndian(out, text.starts_with('-') ? Limits::min() : Limits::max());
  } else if (text.ends_with(" BC") || text.find_first_not_of("0123456789") > 4) {
    PutBigEndian(out, static_cast<Count>(Limits::max() - 1));  // The decoder refuses any such year.
  } else {
    return false;
  }
  return true;
}

bool PutBytes(std::string_view text, std::string& out) {
  if (!text.starts_with("\\x") || text.size() % 2 != 0) return false;
  const auto nibble = [](char c) { return IsDigit(c) ? c - '0' : c - 'a' + 10; };
  for (size_t at = 2; at < text.size(); at += 2) {
    out += static_cast<char>((nibble(text[at]) * 16) + nibble(text[at + 1]));
  }
  return true;
}

bool PutScalar(Wire wire, std::string_view text, std::string& out) {
  switch (wire) {
    case Wire::kBool:
      out += text == "t" ? '\1' : '\0';
      return text == "t" || text == "f";
    case Wire::kInt2:
      return PutNumber<int16_t>(text, out);
    case Wire::kInt4:
      return PutNumber<int32_t>(text, out);
    case Wire::kInt8:
      return PutNumber<int64_t>(text, out);
    case Wire::kOid:
      return PutNumber<uint32_t>(text, out);
    case Wire::kFloat4:
      return PutNumber<float>(text, out);
    case Wire::kFloat8:
      return PutNumber<double>(text, out);
    case Wire::kNumeric:
      return PutNumeric(text, out);
    case Wire::kMoney:
      return PutMoney(text, out);
    case Wire::kDate:
      return PutTime<int32_t>(text, kMicrosPerDay, out);
    case Wire::kTimestamp:
      return PutTime<int64_t>(text, 1, out);
    case Wire::kBytes:
      return PutBytes(text, out);
    default:
      out += text;
      return true;
  }
}

/// Takes one element, and the comma after it, from the inside of an array. Empty for NULL.
std::optional<std::string> TakeElement(std::string_view& rest) {
  std::string element;
  const bool quoted = rest.starts_with('"');
  size_t at = quoted ? 1 : 0;
  for (; at < rest.size() && rest[at] != (quoted ? '"' : ','); ++at) {
    if (rest[at] == '\\' && at + 1 < rest.size()) ++at;
    element += rest[at];
  }
  rest.remove_prefix(std::min(at + (quoted ? 2 : 1), rest.size()));
  return !quoted && element == "NULL" ? std::nullopt : std::optional(std::move(element));
}

bool PutArray(Wire wire, std::string_view text, std::string& out) {
  const auto put_header = [&](int32_t dimensions, int32_t length, int32_t first_index) {
    for (const int32_t word : {dimensions, 0, 0, length, first_index}) PutBigEndian(out, word);
    return true;
  };
  // The decoder refuses these two by their header alone.
  const size_t brace = text.find('{');
  if (brace == std::string_view::npos || !text.ends_with('}')) return false;
  if (text[brace + 1] == '{') return put_header(2, 0, 0);
  if (brace > 0) return put_header(1, 0, 0);
  std::string elements;
  std::string value;
  int32_t length = 0;
  for (std::string_view rest = text.substr(1, text.size() - 2); !rest.empty(); ++length) {
    const std::optional<std::string> element = TakeElement(rest);
    value.clear();
    if (element && !PutScalar(wire, *element, value)) return false;
    PutBigEndian(elements, element ? static_cast<int32_t>(value.size()) : -1);
    elements += value;
  }
  put_header(1, length, 1);
  out += elements;
  return true;
}

}  // namespace

bool TextToBinary(Wire wire, bool is_array, std::string_view text, std::string& out) {
  return is_array ? PutArray(wire, text, out) : PutScalar(wire, text, out);
}

}  // namespace lakefeed::db::postgres
