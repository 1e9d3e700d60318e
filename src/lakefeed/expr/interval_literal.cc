#include "lakefeed/expr/interval_literal.h"

#include <algorithm>
#include <array>
#include <optional>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/text.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

struct Unit {
  std::string_view name;
  int64_t size;  ///< In months, or else microseconds.
  bool in_months = false;
  char separator = '\0';  ///< What comes before it in a range such as DAY TO SECOND.
};

constexpr std::array<Unit, 9> kUnits = {{{"year", 12, true},
                                         {"month", 1, true, '-'},
                                         {"week", 7 * kMicrosPerDay},
                                         {"day", kMicrosPerDay},
                                         {"hour", 3600 * kMicrosPerSecond, false, ' '},
                                         {"minute", 60 * kMicrosPerSecond, false, ':'},
                                         {"second", kMicrosPerSecond, false, ':'},
                                         {"millisecond", 1000},
                                         {"microsecond", 1}}};

const Unit* UnitAt(const Tokens& tokens, size_t ahead = 0) {
  for (const Unit& unit : kUnits) {
    if (tokens.At(unit.name, ahead) || tokens.At(fmt::format("{}s", unit.name), ahead)) {
      return &unit;
    }
  }
  return nullptr;
}

bool SkipMinus(std::string_view& text) {
  const bool minus = text.starts_with('-');
  if (minus || text.starts_with('+')) text.remove_prefix(1);
  return minus;
}

/// An unsigned number of `unit` in months or microseconds. Only seconds may have a fraction.
std::optional<int64_t> Amount(std::string_view text, const Unit& unit) {
  constexpr size_t kPlaces = 6;
  const size_t point = unit.name == "second" ? text.find('.') : std::string_view::npos;
  std::string places(point == std::string_view::npos ? "" : text.substr(point + 1));
  if (places.size() > kPlaces) return std::nullopt;
  places.resize(kPlaces, '0');
  const auto whole = ParseNumber<uint64_t>(text.substr(0, point));
  const auto fraction = ParseNumber<uint32_t>(places);
  int64_t amount = 0;
  if (!whole || !fraction || __builtin_mul_overflow(*whole, unit.size, &amount) ||
      __builtin_add_overflow(amount, *fraction, &amount)) {
    return std::nullopt;
  }
  return amount;
}

class Interval {
 public:
  /// Reads amounts and their units for as long as they come.
  Status Read(Tokens& tokens) {
    do {
      ARROW_RETURN_NOT_OK(ReadPart(tokens));
    } while (HasPart(tokens, 0));
    return Status::OK();
  }

  static bool HasPart(const Tokens& tokens, size_t ahead) {
    if (tokens.At("-", ahead) || tokens.At("+", ahead)) ++ahead;
    const TokenKind kind = tokens.Peek(ahead).kind;
    return (kind == TokenKind::kNumber || kind == TokenKind::kString) &&
           UnitAt(tokens, ahead + 1) != nullptr;
  }

  Result<NodePtr> Value() const {
    if (smallest_->in_months) {
      if (!std::in_range<int32_t>(total_)) return TooLong();
      return Constant(std::make_shared<arrow::MonthIntervalScalar>(static_cast<int32_t>(total_)));
    }
    const bool days = smallest_->size >= kMicrosPerDay;
    return Constant(std::make_shared<arrow::DurationScalar>(
        days ? total_ / kMicrosPerSecond : total_, days ? DaysType() : DayTimeType()));
  }

 private:
  static Status TooLong() { return Fail(ErrorKind::kUsage, "an INTERVAL is out of range"); }

  Status ReadPart(Tokens& tokens) {
    if (!HasPart(tokens, 0)) return tokens.Unexpected("an amount and a unit, such as 3 DAYS");
    const bool negated = !tokens.Skip("+") && tokens.Skip("-");
    const std::string& text = tokens.Take().text;
    const Unit* first = UnitAt(tokens);
    const Unit* last = first;
    tokens.Take();
    if (tokens.Skip("to")) {
      last = UnitAt(tokens);
      const auto follows = [](const Unit& unit) { return unit.separator != '\0'; };
      if (last == nullptr || last <= first || !std::all_of(first + 1, last + 1, follows)) {
        return tokens.Unexpected("the end of YEAR TO MONTH, or of a range within DAY TO SECOND");
      }
      tokens.Take();
    }
    std::string_view rest = Strip(text);
    const bool minus = SkipMinus(rest) != negated;
    for (const Unit* unit = first; unit <= last; ++unit) {
      const size_t end = unit == last ? rest.size() : rest.find(unit[1].separator);
      const auto amount = Amount(rest.substr(0, end), *unit);
      if (!amount || end == std::string_view::npos || (unit > first && *amount >= unit[-1].size)) {
        return Fail(ErrorKind::kUsage, "'{}' is not a valid INTERVAL of {}s{}", Excerpt(text),
                    first->name, first == last ? "" : fmt::format(" to {}s", last->name));
      }
      ARROW_RETURN_NOT_OK(Add(minus ? -*amount : *amount, *unit));
      rest.remove_prefix(std::min(end + 1, rest.size()));
    }
    return Status::OK();
  }

  Status Add(int64_t amount, const Unit& unit) {
    if (smallest_ != nullptr && smallest_->in_months != unit.in_months) {
      return Fail(ErrorKind::kUsage,
                  "an INTERVAL cannot mix years or months with days or less; add two of them");
    }
    if (smallest_ == nullptr || unit.size < smallest_->size) smallest_ = &unit;
    return __builtin_add_overflow(total_, amount, &total_) ? TooLong() : Status::OK();
  }

  int64_t total_ = 0;
  const Unit* smallest_ = nullptr;
};

}  // namespace

Result<NodePtr> ParseInterval(Tokens& tokens) {
  const TokenKind next = tokens.Peek(1).kind;
  const bool has_part = Interval::HasPart(tokens, 1);
  if (!has_part && next != TokenKind::kString && next != TokenKind::kNumber) return NodePtr();
  if (!tokens.Skip("interval")) return NodePtr();
  Interval interval;
  if (has_part || next == TokenKind::kNumber) {
    ARROW_RETURN_NOT_OK(interval.Read(tokens));
    return interval.Value();
  }
  // The units are inside the quotes.
  const std::string& text = tokens.Take().text;
  const Status read = [&] {
    ARROW_ASSIGN_OR_RAISE(Tokens inside, Tokens::Read(text));
    inside.Skip("interval");
    ARROW_RETURN_NOT_OK(interval.Read(inside));
    return inside.Peek().kind == TokenKind::kEnd ? Status::OK() : inside.Unexpected("the end");
  }();
  ARROW_RETURN_NOT_OK(About(fmt::format("INTERVAL '{}'", Excerpt(text)), read));
  return interval.Value();
}

}  // namespace lakefeed::expr
