#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lakefeed/core/batch.h"
#include "lakefeed/files/number_text.h"
#include "lakefeed/files/value_appender.h"

namespace lakefeed::files {

/// A value to quote in a message.
struct Example {
  int64_t line = 0;
  std::string text;
};

/// The narrowest of long, double and decimal that keeps every number added.
class NumberRange {
 public:
  void Add(const NumberText& number);
  /// Null if there is none.
  TypePtr type() const;

 private:
  bool integers_ = true;
  bool fit_long_ = true;
  bool fit_double_ = true;
  bool all_finite_ = true;
  bool any_finite_ = false;
  int64_t whole_digits_ = 0;
  int64_t scale_ = 0;
};

/// Which of date, timestamp and timestamp_ntz keeps every time added.
class TimeRange {
 public:
  void Add(const ParsedTime& time);
  /// Null if only some have a zone.
  TypePtr type() const;

 private:
  bool clock_ = false;
  bool zoned_ = false;
  bool local_ = false;
};

/// Two ways to read a column: decimal point or comma, month or day first.
struct Readings {
  std::array<bool, 2> fits = {true, true};
  std::optional<Example> differ;  ///< The first value on which they disagree.

  bool any() const { return fits[0] || fits[1]; }
  bool ambiguous() const { return fits[0] && fits[1] && differ; }
};

/// What the columns of one file show about its writer's habits.
struct Habits {
  std::array<bool, 2> numbers = {false, false};
  std::array<bool, 2> dates = {false, false};
};

/// Decides the type and the spelling of a CSV column from all its values.
class ColumnGuess {
 public:
  /// With a `declared` type, only the spelling is left to decide.
  ColumnGuess(TypePtr declared, const InputOptions& options, char delimiter);

  void Add(std::string_view text, int64_t line);
  void Vote(Habits& habits) const;
  Result<Column> Decide(const std::string& name, const Habits& habits, Context& context) const;

 private:
  void AddNumber(std::string_view text, int64_t line);
  void AddTime(std::string_view text, int64_t line);
  bool HoldsNumbers() const;
  Status DecideNumbers(Column& column, const Habits& habits, Context& context) const;
  Status DecideTimes(Column& column, const Habits& habits, Context& context) const;
  bool typed() const { return booleans_ || numbers_.any() || times_.any(); }

  TypePtr declared_;
  std::optional<std::string> date_format_;
  bool decimal_given_;
  bool comma_delimited_;
  int64_t count_ = 0;
  bool booleans_;
  Readings numbers_;
  std::array<NumberRange, 2> number_ranges_;
  std::array<bool, 2> grouped_ = {false, false};
  bool has_comma_ = false;
  Readings times_;
  TimeRange time_range_;
  std::optional<Example> short_year_;
  std::optional<Example> first_;        ///< The first value, if it has no type.
  std::optional<Example> placeholder_;  ///< Such as N/A.
  std::optional<Example> misfit_;       ///< What made text of a column that had a type so far.
};

}  // namespace lakefeed::files
