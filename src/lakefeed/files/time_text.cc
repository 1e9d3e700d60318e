#include "lakefeed/files/time_text.h"

#include <array>
#include <ctime>

#include "lakefeed/core/text.h"

namespace lakefeed::files {
namespace {

constexpr size_t kMaxTimeBytes = 64;
constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyz";
constexpr std::array<std::string_view, 12> kMonths = {
    "january", "february", "march",     "april",   "may",      "june",
    "july",    "august",   "september", "october", "november", "december"};
constexpr std::array<std::string_view, 7> kWeekdays = {
    "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};

std::string_view Take(std::string_view& text, std::string_view characters) {
  const std::string_view run = text.substr(0, text.find_first_not_of(characters));
  text.remove_prefix(run.size());
  return run;
}

/// Counts from 1; zero if `word` neither is one of `names` nor abbreviates one.
int PositionOf(std::span<const std::string_view> names, std::string_view word) {
  const auto found = std::ranges::find_if(names, [&](auto name) { return name.starts_with(word); });
  return word.size() < 3 || found == names.end() ? 0 : static_cast<int>(found - names.begin()) + 1;
}

int SmallNumber(std::string_view text) {
  return text.size() <= 2 ? ParseNumber<int>(text).value_or(0) : 0;
}

/// Turns ", 3:04 pm gmt" into "T15:04UTC". ParseIsoTime refuses what makes no sense.
std::string IsoClock(std::string_view text) {
  if (text.empty()) return "";
  if (Take(text, " ,t").empty()) return "?";
  auto hour = ParseNumber<int>(Take(text, kDigits)).value_or(-1);
  const std::string minutes = ReplaceAll(Take(text, "0123456789:.,"), ",", ".");
  Take(text, " \u202F");
  if (text.starts_with("am") || text.starts_with("pm")) {
    if (hour < 1 || hour > 12) return "?";
    hour = (hour % 12) + (text[0] == 'p' ? 12 : 0);
    text = Strip(text.substr(2));
  }
  return fmt::format("T{:02}{}{}", hour, minutes, text == "utc" || text == "gmt" ? "Z" : text);
}

std::optional<ParsedTime> Assemble(int year, int month, int day, std::string_view clock) {
  return ParseIsoTime(fmt::format("{:04}-{:02}-{:02}{}", year, month, day, IsoClock(clock)));
}

struct DateParts {
  std::array<std::string_view, 3> parts;
  std::array<std::string_view, 2> gaps;
  std::string_view clock;
};

DateParts Split(std::string_view text) {
  if (std::string_view rest = text; PositionOf(kWeekdays, Take(rest, kLetters)) > 0) {
    text = Strip(rest, ", ");
  }
  DateParts date;
  for (size_t i = 0; i < date.parts.size(); ++i) {
    if (i > 0) date.gaps[i - 1] = Take(text, " ,./-");
    date.parts[i] = Take(text, kDigits);
    if (date.parts[i].empty()) {
      date.parts[i] = Take(text, kLetters);
    } else if (Contains(std::array{"st", "nd", "rd", "th"}, text.substr(0, 2))) {
      text.remove_prefix(2);
    }
  }
  date.clock = text;
  return date;
}

std::optional<ParsedTime> Interpret(const DateParts& date, bool day_first) {
  const auto& [first, second, third] = date.parts;
  const bool year_first = first.size() == 4 && SmallNumber(third) > 0;
  const std::string_view year_text = year_first ? first : third;
  const int year = year_text.size() == 4 ? ParseNumber<int>(year_text).value_or(0) : 0;
  if (year < 1000) return std::nullopt;
  const int day = SmallNumber(year_first ? third : first);
  if (const int month = PositionOf(kMonths, second)) return Assemble(year, month, day, date.clock);
  const int middle = SmallNumber(second);
  if (const int month = PositionOf(kMonths, first))
    return Assemble(year, month, middle, date.clock);
  const std::string_view gap = Strip(date.gaps[0]);
  if (date.gaps[0] != date.gaps[1] || gap.size() != 1 || gap == ",") return std::nullopt;
  // No country writes the month first with dots.
  if (year_first || day_first || gap == ".") return Assemble(year, middle, day, date.clock);
  return Assemble(year, SmallNumber(first), middle, date.clock);
}

bool HasAny(const std::string& pattern, std::string_view directives) {
  return std::ranges::any_of(directives, [&](char letter) {
    return pattern.find({'%', letter}) != std::string::npos ||
           pattern.find({'%', '-', letter}) != std::string::npos;
  });
}

}  // namespace

std::optional<ParsedTime> ReadTime(std::string_view text, bool day_first) {
  if (const auto iso = ParseIsoTime(text)) return iso;
  if (text.size() > kMaxTimeBytes) return std::nullopt;
  return Interpret(Split(Lower(text)), day_first);
}

std::optional<ParsedTime> ReadFormattedTime(std::string_view text, const std::string& pattern) {
  // strptime has no fractions and drops zones, so both are left for the ISO parser.
  const std::string head = ReplaceAll(ReplaceAll(pattern, ".%f", ""), "%z", "");
  const std::string terminated(text);
  std::tm time{};
  const char* rest = strptime(terminated.c_str(), head.c_str(), &time);
  // %Y would take the 24 of 1/2/24 for the year 24.
  if (rest == nullptr || time.tm_year + 1900 < 1000) return ParseIsoTime(text);
  std::string clock = Lower(text.substr(rest - terminated.c_str()));
  if (HasAny(pattern, "HIklTRr")) {
    clock.insert(0, fmt::format(" {}:{:02}:{:02}", time.tm_hour, time.tm_min, time.tm_sec));
  }
  return Assemble(time.tm_year + 1900, time.tm_mon + 1, time.tm_mday, clock);
}

bool HasShortYear(std::string_view text) {
  if (text.size() > kMaxTimeBytes) return false;
  const std::string lower = Lower(text);
  DateParts date = Split(lower);
  if (date.parts[2].size() != 2 || !ParseNumber<int>(date.parts[2])) return false;
  // 1.2.10 is more likely a version.
  if (date.gaps[0] == "." && (date.parts[0].size() < 2 || date.parts[1].size() < 2)) return false;
  date.parts[2] = "2000";
  return Interpret(date, true) || Interpret(date, false);
}

Status CheckDateFormat(const std::string& pattern) {
  if (HasAny(pattern, "YyFD") && HasAny(pattern, "mbBFD") && HasAny(pattern, "deFD") &&
      !HasAny(pattern, "Z")) {
    return Status::OK();
  }
  return Fail(ErrorKind::kUsage,
              "--date-format takes a pattern with a day, a month, a year and no zone name, such as "
              "%d/%m/%Y, not '{}'",
              Excerpt(pattern));
}

}  // namespace lakefeed::files
