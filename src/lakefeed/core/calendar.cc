#include "lakefeed/core/calendar.h"

#include <chrono>
#include <map>

#include "lakefeed/core/text.h"

namespace lakefeed {
namespace {

namespace chrono = std::chrono;

class Scanner {
 public:
  explicit Scanner(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  bool failed() const { return failed_; }
  bool AtDigit() const { return !done() && rest_[0] >= '0' && rest_[0] <= '9'; }

  bool Skip(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void Expect(std::string_view token) { failed_ |= !Skip(token); }

  int Digits(int count, int max) {
    int value = 0;
    for (; count > 0 && AtDigit(); --count) {
      value = (value * 10) + (rest_[0] - '0');
      rest_.remove_prefix(1);
    }
    failed_ |= count > 0 || value > max;
    return value;
  }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

int64_t ScanTimeOfDay(Scanner& in) {
  int64_t seconds = in.Digits(2, 23) * int64_t{3600};
  in.Expect(":");
  seconds += in.Digits(2, 59) * int64_t{60};
  if (in.Skip(":")) seconds += in.Digits(2, 59);
  int64_t micros = seconds * kMicrosPerSecond;
  if (in.Skip(".")) {
    // Past the sixth digit only zeros can be kept.
    for (int64_t unit = kMicrosPerSecond / 10; in.AtDigit(); unit /= 10) {
      micros += unit * in.Digits(1, unit == 0 ? 0 : 9);
    }
  }
  return micros;
}

int64_t ScanZoneOffset(Scanner& in) {
  in.Skip(" ");
  if (in.Skip("Z") || in.Skip("z") || in.Skip("UTC")) return 0;
  const bool west = in.Skip("-");
  if (!west) in.Expect("+");
  int64_t minutes = in.Digits(2, 23) * int64_t{60};
  if (in.Skip(":") || !in.done()) minutes += in.Digits(2, 59);
  return (west ? -minutes : minutes) * 60 * kMicrosPerSecond;
}

std::string FormatWithFraction(int64_t micros, char separator) {
  const int64_t days = FloorDivide(micros, kMicrosPerDay);
  const int64_t of_day = ((micros % kMicrosPerDay) + kMicrosPerDay) % kMicrosPerDay;
  const int64_t seconds = of_day / kMicrosPerSecond;
  return fmt::format("{}{}{:02}:{:02}:{:02}.{:06}", FormatDate(days), separator, seconds / 3600,
                     seconds / 60 % 60, seconds % 60, of_day % kMicrosPerSecond);
}

}  // namespace

int64_t NowMicros() {
  const auto now = chrono::system_clock::now().time_since_epoch();
  return chrono::duration_cast<chrono::microseconds>(now).count();
}

int64_t NowMillis() { return NowMicros() / 1000; }

int64_t FloorDivide(int64_t value, int64_t divisor) {
  return (value / divisor) - (value % divisor < 0 ? 1 : 0);
}

std::string FormatDate(int64_t days) {
  const chrono::year_month_day date{chrono::sys_days(chrono::days(days))};
  return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
}

std::string FormatTimestamp(int64_t micros) {
  std::string text = FormatWithFraction(micros, ' ');
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

std::string FormatInstant(int64_t micros) { return FormatWithFraction(micros, 'T') + "Z"; }

std::optional<ParsedTime> ParseIsoTime(std::string_view text) {
  Scanner in(text);
  const chrono::year year(in.Digits(4, 9999));
  in.Expect("-");
  const chrono::month month(in.Digits(2, 12));
  in.Expect("-");
  const chrono::year_month_day date(year, month, chrono::day(in.Digits(2, 31)));
  if (in.failed() || !date.ok()) return std::nullopt;
  ParsedTime time{.micros = chrono::sys_days(date).time_since_epoch().count() * kMicrosPerDay};
  time.has_time = in.Skip("T") || in.Skip("t") || in.Skip(" ");
  if (time.has_time) {
    time.micros += ScanTimeOfDay(in);
    time.has_zone = !in.done();
    if (time.has_zone) time.micros -= ScanZoneOffset(in);
  }
  if (in.failed() || !in.done() || time.micros < kMinMicros || time.micros > kMaxMicros) {
    return std::nullopt;
  }
  return time;
}

std::optional<int64_t> ParseDurationMs(std::string_view text) {
  static const std::map<std::string, int64_t, std::less<>> kUnitMs = {
      {"ms", 1},         {"millisecond", 1},  {"s", 1000},        {"second", 1000},
      {"m", 60'000},     {"minute", 60'000},  {"h", 3'600'000},   {"hour", 3'600'000},
      {"d", 86'400'000}, {"day", 86'400'000}, {"w", 604'800'000}, {"week", 604'800'000}};
  const std::string compact = ReplaceAll(ReplaceAll(Lower(text), "interval", ""), " ", "");
  if (compact == "0") return 0;
  std::optional<int64_t> total;
  for (std::string_view rest = compact; !rest.empty();) {
    const size_t digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
    const size_t end = std::min(rest.find_first_of("0123456789", digits), rest.size());
    std::string_view unit = rest.substr(digits, end - digits);
    if (unit.size() > 2 && unit.ends_with('s')) unit.remove_suffix(1);
    const auto count = ParseNumber<uint32_t>(rest.substr(0, digits));
    const auto factor = kUnitMs.find(unit);
    if (!count || factor == kUnitMs.end() || total > INT64_MAX / 4) return std::nullopt;
    total = total.value_or(0) + (*count * factor->second);
    rest.remove_prefix(end);
  }
  return total;
}

Result<int64_t> ParseInstant(std::string_view text) {
  if (const auto time = ParseIsoTime(Strip(text))) return time->micros;
  return Fail(ErrorKind::kUsage,
              "'{}' is not a time; write it like 2025-03-31, '2025-03-31 18:00' (UTC) or "
              "2025-03-31T18:00:00+02:00",
              text);
}

}  // namespace lakefeed
