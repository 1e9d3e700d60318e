#include "lakefeed/db/sink/digits.h"

#include <algorithm>
#include <cstdlib>

#include "lakefeed/core/text.h"

namespace lakefeed::db::sink {
namespace {

constexpr int kMaxExponent = 1000;

}  // namespace

std::string Digits::Text() const {
  std::string text = negative ? "-" : "";
  text += whole.empty() ? "0" : whole;
  return fraction.empty() ? text : text + "." + fraction;
}

std::string_view Digits::SignificantFraction() const {
  return std::string_view(fraction).substr(0, fraction.find_last_not_of('0') + 1);
}

bool IsDigits(std::string_view text) { return !text.empty() && std::ranges::all_of(text, IsDigit); }

std::optional<Digits> ParseDigits(std::string_view text) {
  Digits number{.negative = text.starts_with('-')};
  if (number.negative || text.starts_with('+')) text.remove_prefix(1);
  int exponent = 0;
  if (const size_t e = std::min(text.find('e'), text.find('E')); e != std::string_view::npos) {
    const auto given = ParseNumber<int>(text.substr(e + (text.substr(e + 1, 1) == "+" ? 2 : 1)));
    if (!given || *given > kMaxExponent || *given < -kMaxExponent) return std::nullopt;
    exponent = *given;
    text = text.substr(0, e);
  }
  const size_t given_point = std::min(text.find('.'), text.size());
  std::string digits(text.substr(0, given_point));
  if (given_point < text.size()) digits += text.substr(given_point + 1);
  if (!IsDigits(digits)) return std::nullopt;
  const int64_t point = static_cast<int64_t>(given_point) + exponent;
  if (point < 0) digits.insert(0, -point, '0');
  if (point > std::ssize(digits)) digits.resize(point, '0');
  const size_t split = std::max<int64_t>(point, 0);
  const size_t first = digits.find_first_not_of('0');
  if (first < split) number.whole = digits.substr(first, split - first);
  number.fraction = digits.substr(split);
  if (first == std::string::npos) number.negative = false;
  return number;
}

bool SameNumber(std::string_view a, std::string_view b) {
  const auto x = ParseDigits(a);
  const auto y = ParseDigits(b);
  return x && y && x->negative == y->negative && x->whole == y->whole &&
         x->SignificantFraction() == y->SignificantFraction();
}

bool HasPadding(std::string_view number) {
  if (number.starts_with('-')) number.remove_prefix(1);
  return number.starts_with('+') || (number.size() > 1 && number[0] == '0' && IsDigit(number[1]));
}

}  // namespace lakefeed::db::sink
