#include "lakefeed/files/number_text.h"

#include <array>
#include <limits>

#include "lakefeed/core/text.h"
#include "lakefeed/core/value_text.h"

namespace lakefeed::files {
namespace {

constexpr size_t kMinPhoneDigits = 7;
constexpr std::array<std::string_view, 8> kSeparators = {",",      ".",      " ",      "'",
                                                         "\u00A0", "\u202F", "\u2009", "\u2019"};
constexpr std::array<std::string_view, 6> kNotFinite = {"NaN", "nan", "Infinity",
                                                        "inf", "Inf", "INF"};

bool Skip(std::string_view& text, std::string_view token) {
  if (!text.starts_with(token)) return false;
  text.remove_prefix(token.size());
  return true;
}

// Accountants write (1.50) or 1.50-. Without decimals these are as likely to be labels.
bool SkipLedgerSign(std::string_view& text, char decimal_mark) {
  const bool brackets = text.starts_with('(') && text.ends_with(')');
  if ((!brackets && !text.ends_with('-')) || !Contains(text, decimal_mark)) return false;
  text.remove_prefix(brackets ? 1 : 0);
  text.remove_suffix(1);
  return true;
}

std::string_view TakeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

// Groups have three digits, or in India two before the last three.
bool TakeGroups(std::string_view& text, std::string_view first, std::string& digits) {
  const auto* separator =
      std::ranges::find_if(kSeparators, [&](auto mark) { return text.starts_with(mark); });
  if (separator == kSeparators.end()) return true;
  if (first.empty() || first.size() > 3 || first.starts_with('0')) return false;
  bool indian = *separator == "," && first.size() <= 2;
  bool western = true;
  size_t last = 0;
  while (Skip(text, *separator)) {
    indian &= last == 0 || last == 2;
    const std::string_view group = TakeDigits(text);
    if (group.empty()) return false;
    last = group.size();
    western &= last == 3;
    digits.append(group);
  }
  return western || (indian && last == 3);
}

std::optional<int> TakeExponent(std::string_view& text, bool& has_sign) {
  const bool negative = Skip(text, "-");
  has_sign = negative || Skip(text, "+");
  const auto size = ParseNumber<int>(TakeDigits(text));
  return size && negative ? -*size : size;
}

std::string Significant(std::string_view number) {
  const std::string digits = ReplaceAll(number.substr(0, number.find('e')), ".", "");
  return std::string(Strip(Strip(digits, "-"), "0"));
}

template <typename Float>
bool Fits(const NumberText& number) {
  if (!number.finite) return true;
  if (number.whole_digits + number.scale <= std::numeric_limits<Float>::digits10) return true;
  const auto value = ParseNumber<Float>(number.plain);
  return value && Significant(FloatText(*value)) == Significant(number.plain);
}

}  // namespace

std::optional<NumberText> ReadNumber(std::string_view text, char decimal_mark) {
  NumberText number;
  if (Skip(text, "-") || Skip(text, "\u2212") || SkipLedgerSign(text, decimal_mark))
    number.plain = "-";
  const size_t sign = number.plain.size();
  const bool plus = sign == 0 && Skip(text, "+");
  const std::string_view first = TakeDigits(text);
  if (first.empty() && Contains(kNotFinite, text)) {
    return NumberText{.plain = number.plain.append(text), .integer = false, .finite = false};
  }
  number.plain.append(first);
  if (!text.empty() && text[0] != decimal_mark && !TakeGroups(text, first, number.plain)) {
    return std::nullopt;
  }
  const size_t whole = number.plain.size() - sign;
  number.grouped = whole > first.size();
  std::string_view fraction;
  if (Skip(text, {&decimal_mark, 1})) {
    fraction = TakeDigits(text);
    if (fraction.empty()) return std::nullopt;
    number.plain.append(".").append(fraction);
    number.integer = false;
  }
  if (whole + fraction.size() == 0) return std::nullopt;
  number.code =
      (whole > 1 && first.starts_with('0')) || (plus && number.integer && whole >= kMinPhoneDigits);
  int64_t exponent = 0;
  if (Skip(text, "e") || Skip(text, "E")) {
    bool has_sign = false;
    const auto taken = TakeExponent(text, has_sign);
    if (!taken) return std::nullopt;
    exponent = *taken;
    number.plain.append("e").append(std::to_string(exponent));
    number.code |= number.integer && !has_sign;
    number.integer = false;
  }
  if (!text.empty()) return std::nullopt;
  number.whole_digits = std::max<int64_t>(0, static_cast<int64_t>(whole) + exponent);
  number.scale = std::max<int64_t>(0, std::ssize(fraction) - exponent);
  return number;
}

bool FitsDouble(const NumberText& number) { return Fits<double>(number); }

bool FitsFloat(const NumberText& number) { return Fits<float>(number); }

}  // namespace lakefeed::files
