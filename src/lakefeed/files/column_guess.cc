#include "lakefeed/files/column_guess.h"

#include <utility>

#include "lakefeed/files/time_text.h"

namespace lakefeed::files {
namespace {

constexpr std::array<char, 2> kMarks = {'.', ','};
constexpr std::array<std::string_view, 12> kPlaceholders = {
    "NULL", "null", "Null", "NA", "N/A", "n/a", "#N/A", "None", "\\N", "-", "?", "NaT"};

void Remember(std::optional<Example>& first, std::string_view text, int64_t line) {
  if (!first) first = Example{line, Excerpt(text)};
}

void VoteFor(const Readings& readings, std::array<bool, 2>& votes) {
  if (readings.fits[0] != readings.fits[1]) votes[readings.fits[0] ? 0 : 1] = true;
}

}  // namespace

void NumberRange::Add(const NumberText& number) {
  integers_ &= number.integer;
  fit_long_ = fit_long_ && integers_ && ParseNumber<int64_t>(number.plain);
  fit_double_ = fit_double_ && FitsDouble(number);
  all_finite_ &= number.finite;
  any_finite_ |= number.finite;
  whole_digits_ = std::max(whole_digits_, number.whole_digits);
  scale_ = std::max(scale_, number.scale);
}

TypePtr NumberRange::type() const {
  if (!any_finite_) return nullptr;
  if (fit_long_) return arrow::int64();
  if (fit_double_ && !integers_) return arrow::float64();
  if (!all_finite_ || whole_digits_ + scale_ > kMaxDecimalDigits) return nullptr;
  return arrow::decimal128(kMaxDecimalDigits, static_cast<int>(scale_));
}

void TimeRange::Add(const ParsedTime& time) {
  clock_ |= time.has_time;
  (time.has_zone ? zoned_ : local_) = true;
}

TypePtr TimeRange::type() const {
  if (zoned_ == local_) return nullptr;
  if (zoned_) return InstantType();
  return clock_ ? WallClockType() : arrow::date32();
}

ColumnGuess::ColumnGuess(TypePtr declared, const InputOptions& options, char delimiter)
    : declared_(std::move(declared)),
      date_format_(options.date_format),
      decimal_given_(options.decimal.has_value()),
      comma_delimited_(delimiter == ','),
      booleans_(!declared_) {
  const bool numbers = !declared_ || IsNumeric(*declared_);
  const bool times = !declared_ || arrow::is_temporal(declared_->id());
  numbers_.fits = {numbers && options.decimal != ",", numbers && options.decimal != "."};
  times_.fits = {times, times};
}

void ColumnGuess::Add(std::string_view text, int64_t line) {
  // A unit under the header, or one bad first value, should not make text of numbers unremarked.
  if (count_ == 1 && !typed() && !misfit_ && ReadNumber(text, '.') && !text.starts_with('0'))
    misfit_ = first_;
  if (!typed()) {
    ++count_;
    return;
  }
  text = Strip(text, kPadding);
  if (text.empty()) return;
  if (Contains(kPlaceholders, text)) {
    Remember(placeholder_, text, line);
    return;
  }
  const std::array before = {numbers_.fits, times_.fits};
  booleans_ = booleans_ && (Lower(text) == "true" || Lower(text) == "false");
  if (numbers_.any()) AddNumber(text, line);
  if (times_.any()) AddTime(text, line);
  if (!typed() && declared_) {
    // The value will be refused when it is read; the spelling so far keeps the blame on it.
    numbers_.fits = before[0];
    times_.fits = before[1];
  }
  if (!typed()) Remember(count_ > 0 ? misfit_ : first_, text, line);
  ++count_;
}

void ColumnGuess::AddNumber(std::string_view text, int64_t line) {
  const bool marked = std::ranges::any_of(text, [](char c) { return c == '.' || c == ','; });
  has_comma_ |= marked && Contains(text, ',');
  std::optional<NumberText> number;
  for (size_t i = 0; i < kMarks.size(); ++i) {
    if (!numbers_.fits[i]) continue;
    if (marked || !number) number = ReadNumber(text, kMarks[i]);
    numbers_.fits[i] = number && (declared_ || !number->code);
    if (!number) continue;
    number_ranges_[i].Add(*number);
    grouped_[i] |= number->grouped;
  }
  if (marked) Remember(numbers_.differ, text, line);
}

void ColumnGuess::AddTime(std::string_view text, int64_t line) {
  if (const auto time =
          date_format_ ? ReadFormattedTime(text, *date_format_) : ParseIsoTime(text)) {
    time_range_.Add(*time);
    return;
  }
  if (date_format_) {
    times_.fits = {false, false};
    return;
  }
  const std::array times = {ReadTime(text, false), ReadTime(text, true)};
  if (!times[0] && !times[1] && HasShortYear(text)) {
    Remember(short_year_, text, line);
    return;
  }
  std::optional<int64_t> other;
  for (size_t i = 0; i < times.size(); ++i) {
    const auto& time = times[i];
    times_.fits[i] &= time.has_value();
    if (!time) continue;
    time_range_.Add(*time);
    if (other && *other != time->micros) Remember(times_.differ, text, line);
    other = time->micros;
  }
}

// 192.168.100.200 is not a German number unless something else in the file says so.
bool ColumnGuess::HoldsNumbers() const {
  return numbers_.fits[0] || (numbers_.fits[1] && (has_comma_ || decimal_given_ || declared_));
}

void ColumnGuess::Vote(Habits& habits) const {
  if (HoldsNumbers()) VoteFor(numbers_, habits.numbers);
  VoteFor(times_, habits.dates);
}

Status ColumnGuess::DecideNumbers(Column& column, const Habits& habits, Context& context) const {
  size_t reading = numbers_.fits[0] ? 0 : 1;
  if (numbers_.ambiguous() && numbers_.differ) {
    // 1.234 between commas is how programs write CSV, so only contrary signs cast doubt on it.
    const bool standard = comma_delimited_ && !has_comma_;
    const bool point = habits.numbers[0] || standard;
    if (point == habits.numbers[1]) {
      return Fail(ErrorKind::kUsage,
                  "line {}: '{}' in column '{}' may have decimals or thousands; name the decimal "
                  "mark with --decimal . or --decimal ,",
                  numbers_.differ->line, numbers_.differ->text, column.name);
    }
    reading = point ? 0 : 1;
  }
  column.decimal_mark = kMarks[reading];
  if (!declared_) column.type = number_ranges_[reading].type();
  if (column.type && !decimal_given_ && (reading == 1 || grouped_[reading])) {
    context.Notice(fmt::format(
        "column '{}' is read as numbers written like {}; --decimal or --type changes that",
        column.name, reading == 0 ? "1,234.5" : "1.234,5"));
  }
  return Status::OK();
}

Status ColumnGuess::DecideTimes(Column& column, const Habits& habits, Context& context) const {
  if (short_year_) {
    return Fail(ErrorKind::kUsage,
                "line {}: '{}' in column '{}' looks like a date with a two-digit year; give its "
                "pattern, such as --date-format %d/%m/%y, or keep it with --type '{}=string'",
                short_year_->line, short_year_->text, column.name, column.name);
  }
  column.day_first = !times_.fits[0];
  if (times_.ambiguous() && times_.differ) {
    if (habits.dates[0] == habits.dates[1]) {
      const char gap = Contains(times_.differ->text, '/') ? '/' : '-';
      return Fail(ErrorKind::kUsage,
                  "line {0}: '{1}' in column '{2}' may have the day or the month first; add "
                  "--date-format %d{3}%m{3}%Y or --date-format %m{3}%d{3}%Y",
                  times_.differ->line, times_.differ->text, column.name, gap);
    }
    column.day_first = habits.dates[1];
  }
  if (!declared_) column.type = time_range_.type();
  if (column.type && (times_.differ || times_.fits[0] != times_.fits[1])) {
    context.Notice(fmt::format("column '{}' is read with the {} first; --date-format changes that",
                               column.name, column.day_first ? "day" : "month"));
  }
  return Status::OK();
}

Result<Column> ColumnGuess::Decide(const std::string& name, const Habits& habits,
                                   Context& context) const {
  Column column{.name = name, .type = declared_, .date_format = date_format_};
  const bool numbers = HoldsNumbers() || (numbers_.any() && habits.numbers[1]);
  if (count_ > 0 && placeholder_ && !declared_ && typed()) {
    context.Notice(
        fmt::format("column '{}' is text because of '{}' on line {}; --null '{}' reads "
                    "that as NULL",
                    name, placeholder_->text, placeholder_->line, placeholder_->text));
  } else if (misfit_) {
    context.Notice(fmt::format("column '{}' is text because of '{}' on line {}", name,
                               misfit_->text, misfit_->line));
  } else if (count_ > 0 && typed()) {
    if (booleans_) {
      column.type = arrow::boolean();
    } else if (times_.any()) {
      ARROW_RETURN_NOT_OK(DecideTimes(column, habits, context));
    } else if (numbers) {
      ARROW_RETURN_NOT_OK(DecideNumbers(column, habits, context));
    }
    if (!column.type) {
      context.Notice(
          fmt::format("column '{}' is text: no other type is sure to keep its values", name));
    }
  }
  if (!column.type) column.type = arrow::utf8();
  return column;
}

}  // namespace lakefeed::files
