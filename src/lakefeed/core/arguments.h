#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "lakefeed/core/error.h"
#include "lakefeed/core/json.h"

namespace lakefeed {

/// Reads named arguments from a JSON object, so that the command line and Python share one set of
/// rules and messages. Null stands for "not given". The first mistake is reported by Finish().
class Arguments {
 public:
  /// `object` must outlive this.
  explicit Arguments(const Json& object) : object_(object) {}

  /// A string, or a number as its text.
  std::optional<std::string> Text(const char* name);
  std::optional<bool> Flag(const char* name);
  std::optional<int64_t> Size(const char* name);
  std::optional<int64_t> DurationMs(const char* name);
  std::optional<int64_t> Instant(const char* name);
  /// Whatever was given, for the caller to check.
  const Json& Take(const char* name);
  /// A list of names, or one string with commas between them.
  std::optional<Names> List(const char* name);
  /// An object, or a list of "NAME=VALUE" strings.
  std::vector<std::pair<std::string, std::string>> Pairs(const char* name);
  StringMap Map(const char* name);
  /// The position of the value among `choices`. Letter case and hyphens do not matter.
  std::optional<size_t> Choice(const char* name, std::span<const std::string_view> choices);

  template <typename T>
  std::optional<T> Number(const char* name) {
    const auto text = Text(name);
    const auto number = text ? ParseNumber<T>(*text) : std::nullopt;
    if (text && !number) Refuse(name, "a number");
    return number;
  }

  /// Records a mistake that only the caller can see.
  void Reject(std::string message) { status_ &= MakeError(ErrorKind::kUsage, std::move(message)); }

  /// Also refuses arguments that nobody asked for.
  Status Finish() const;

 private:
  void Refuse(const char* name, std::string_view expected);

  const Json& object_;
  Names taken_;
  Status status_;
};

/// Splits at commas, except inside brackets or double quotes. Quotes around a part are removed.
Names SplitList(std::string_view text);

}  // namespace lakefeed
