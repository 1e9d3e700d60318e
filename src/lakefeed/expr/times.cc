#include "lakefeed/expr/times.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <map>
#include <optional>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/text.h"
#include "lakefeed/expr/arithmetic.h"
#include "lakefeed/expr/cast.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

namespace chrono = std::chrono;

// In the order of TimePart.
constexpr std::array<std::string_view, 6> kPatterns = {"yyyy", "MM", "dd", "HH", "mm", "ss"};
using Parts = std::array<int64_t, kPatterns.size()>;

/// A period to truncate to: whole months, or a fixed length.
struct Unit {
  int months = 0;
  int64_t micros = 0;
};

constexpr int64_t kMicrosPerWeek = 7 * kMicrosPerDay;
constexpr int64_t kMondayMicros = 4 * kMicrosPerDay;  // 1970-01-05

Result<NodePtr> AsTime(const NodePtr& value, const TypePtr& type) {
  const arrow::DataType& from = *value->type;
  if (IsTime(from) || from.id() == Type::STRING || from.id() == Type::NA) return Cast(value, type);
  return Fail(ErrorKind::kUsage, "expected a date or a timestamp, not {}", SqlName(from));
}

Result<std::string> LiteralText(const Node& node, std::string_view subject) {
  if (IsLiteral(node) && node.type->id() == Type::STRING) return std::string(BytesOf(*node.value));
  return Fail(ErrorKind::kUsage, "{} must be a string literal", subject);
}

Parts PartsOf(int64_t micros) {
  const int64_t days = FloorDivide(micros, kMicrosPerDay);
  const int64_t seconds = (micros - (days * kMicrosPerDay)) / kMicrosPerSecond;
  const chrono::year_month_day date{chrono::sys_days(chrono::days(days))};
  return {static_cast<int>(date.year()),
          static_cast<unsigned>(date.month()),
          static_cast<unsigned>(date.day()),
          seconds / 3600,
          seconds / 60 % 60,
          seconds % 60};
}

int64_t Truncate(int64_t micros, Unit unit) {
  if (unit.months == 0) {
    return (FloorDivide(micros - kMondayMicros, unit.micros) * unit.micros) + kMondayMicros;
  }
  const Parts parts = PartsOf(micros);
  const auto month = static_cast<int>(parts[1] - ((parts[1] - 1) % unit.months));
  const chrono::sys_days first = chrono::year(static_cast<int>(parts[0])) / month / 1;
  return first.time_since_epoch().count() * kMicrosPerDay;
}

Result<NodePtr> Truncation(const NodePtr& value, const Node& unit_name, const TypePtr& type) {
  static const std::map<std::string, Unit> kUnits = {{"year", {.months = 12}},
                                                     {"yyyy", {.months = 12}},
                                                     {"yy", {.months = 12}},
                                                     {"quarter", {.months = 3}},
                                                     {"month", {.months = 1}},
                                                     {"mon", {.months = 1}},
                                                     {"mm", {.months = 1}},
                                                     {"week", {.micros = kMicrosPerWeek}},
                                                     {"day", {.micros = kMicrosPerDay}},
                                                     {"dd", {.micros = kMicrosPerDay}},
                                                     {"hour", {.micros = 3600 * kMicrosPerSecond}},
                                                     {"minute", {.micros = 60 * kMicrosPerSecond}},
                                                     {"second", {.micros = kMicrosPerSecond}},
                                                     {"millisecond", {.micros = 1000}},
                                                     {"microsecond", {.micros = 1}}};
  const bool date = type->id() == Type::DATE32;
  ARROW_ASSIGN_OR_RAISE(const std::string name, LiteralText(unit_name, "the unit to truncate to"));
  const auto found = kUnits.find(Lower(name));
  if (found == kUnits.end() ||
      (date && found->second.months == 0 && found->second.micros < kMicrosPerWeek)) {
    return Fail(ErrorKind::kUsage, "{} does not support the unit '{}'",
                date ? "trunc" : "date_trunc", Excerpt(name));
  }
  ARROW_ASSIGN_OR_RAISE(const NodePtr time, AsTime(value, type));
  const auto truncate = [date, unit = found->second](const Row& row) -> Result<Cell> {
    ARROW_ASSIGN_OR_RAISE(const int64_t micros, MicrosOf(row));
    return Cell(Truncate(micros, unit) / (date ? kMicrosPerDay : 1));
  };
  return RowCall(type, {time}, truncate, kMonotone);
}

/// Text to copy, then perhaps a part of the time.
struct Piece {
  std::string text;
  std::optional<size_t> part;
};

Result<std::vector<Piece>> ReadPattern(std::string_view pattern) {
  std::vector<Piece> pieces(1);
  bool quoted = false;
  for (std::string_view rest = pattern; !rest.empty();) {
    const char c = rest[0];
    const bool letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    size_t length = 1;
    if (rest.starts_with("''")) {
      pieces.back().text += c;
      length = 2;
    } else if (c == '\'') {
      quoted = !quoted;
    } else if (quoted || (!letter && !Contains(std::string_view("[]{}#"), c))) {
      pieces.back().text += c;
    } else {
      length = std::min(rest.find_first_not_of(c), rest.size());
      const auto* found = std::ranges::find(kPatterns, rest.substr(0, length));
      if (found == kPatterns.end()) {
        return Fail(ErrorKind::kUsage,
                    "date_format does not support '{}'; it knows yyyy, MM, dd, HH, mm and ss",
                    Excerpt(rest.substr(0, length)));
      }
      pieces.back().part = found - kPatterns.begin();
      pieces.emplace_back();
    }
    rest.remove_prefix(length);
  }
  if (quoted) return Fail(ErrorKind::kUsage, "date_format's pattern has an unclosed quote");
  return pieces;
}

}  // namespace

Result<int64_t> MicrosOf(const Row& row) {
  const int64_t value = row.Integer(0);
  const int64_t unit = row.type(0).id() == Type::DATE32 ? kMicrosPerDay : 1;
  if (value >= kMinMicros / unit && value <= kMaxMicros / unit) return value * unit;
  return Fail(ErrorKind::kData, "a date or timestamp is outside the years 1 to 9999");
}

Result<NodePtr> ExtractPart(const NodePtr& value, TimePart part) {
  NodePtr time = value;
  if (!IsTime(*value->type)) {
    ARROW_ASSIGN_OR_RAISE(time,
                          AsTime(value, part < TimePart::kHour ? arrow::date32() : InstantType()));
  }
  const auto extract = [part](const Row& row) -> Result<Cell> {
    ARROW_ASSIGN_OR_RAISE(const int64_t micros, MicrosOf(row));
    return Cell(PartsOf(micros).at(static_cast<size_t>(part)));
  };
  return RowCall(arrow::int32(), {time}, extract, {.monotone = part == TimePart::kYear});
}

Result<NodePtr> ToDate(const Nodes& args) { return AsTime(args[0], arrow::date32()); }

Result<NodePtr> AddDays(const Nodes& args, bool forward) {
  ARROW_ASSIGN_OR_RAISE(const NodePtr date, ToDate(args));
  ARROW_ASSIGN_OR_RAISE(const NodePtr days, AsInt(args[1], "adding days to a date"));
  const auto add = [forward](const Row& row) {
    return Cell(row.Integer(0) + (forward ? row.Integer(1) : -row.Integer(1)));
  };
  return RowCall(arrow::date32(), {date, days}, add, {.monotone = forward || IsLiteral(*days)});
}

Result<NodePtr> DateDiff(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(const NodePtr end, AsTime(args[0], arrow::date32()));
  ARROW_ASSIGN_OR_RAISE(const NodePtr start, AsTime(args[1], arrow::date32()));
  return RowCall(arrow::int32(), {end, start},
                 [](const Row& row) { return Cell(row.Integer(0) - row.Integer(1)); },
                 {.monotone = IsLiteral(*start)});
}

Result<NodePtr> DateTrunc(const Nodes& args) {
  return Truncation(args[1], *args[0], InstantType());
}

Result<NodePtr> Trunc(const Nodes& args) { return Truncation(args[0], *args[1], arrow::date32()); }

Result<NodePtr> DateFormat(const Nodes& args) {
  ARROW_ASSIGN_OR_RAISE(const NodePtr time, AsTime(args[0], InstantType()));
  ARROW_ASSIGN_OR_RAISE(const std::string pattern, LiteralText(*args[1], "date_format's pattern"));
  ARROW_ASSIGN_OR_RAISE(const auto pieces, ReadPattern(pattern));
  return RowCall(arrow::utf8(), {time}, [pieces](const Row& row) -> Result<Cell> {
    ARROW_ASSIGN_OR_RAISE(const int64_t micros, MicrosOf(row));
    const Parts parts = PartsOf(micros);
    std::string text;
    for (const auto& [before, part] : pieces) {
      text += before;
      if (part) text += fmt::format("{:0{}}", parts.at(*part), kPatterns.at(*part).size());
    }
    return Cell(std::move(text));
  });
}

}  // namespace lakefeed::expr
