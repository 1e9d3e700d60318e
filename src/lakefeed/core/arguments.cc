#include "lakefeed/core/arguments.h"

#include "lakefeed/core/budget.h"
#include "lakefeed/core/calendar.h"

namespace lakefeed {
namespace {

std::string Unquoted(std::string_view text) {
  text = Strip(text);
  if (text.size() < 2 || !text.starts_with('"') || !text.ends_with('"')) return std::string(text);
  return ReplaceAll(text.substr(1, text.size() - 2), "\"\"", "\"");
}

}  // namespace

Names SplitList(std::string_view text) {
  Names parts;
  bool quoted = false;
  int depth = 0;
  size_t begin = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    const char c = at < text.size() ? text[at] : '\0';
    if (c == '"') quoted = !quoted;
    if (!quoted && c == '(') ++depth;
    if (!quoted && c == ')') --depth;
    if (at < text.size() && (c != ',' || quoted || depth > 0)) continue;
    const std::string_view part = Strip(text.substr(begin, at - begin));
    if (!part.empty()) parts.push_back(Unquoted(part));
    begin = at + 1;
  }
  return parts;
}

const Json& Arguments::Take(const char* name) {
  taken_.emplace_back(name);
  return Member(object_, name);
}

void Arguments::Refuse(const char* name, std::string_view expected) {
  const Json& given = Member(object_, name);
  status_ &= Fail(ErrorKind::kUsage, "{} takes {}, not '{}'", name, expected,
                  Excerpt(given.is_string() ? given.get<std::string>() : DumpJson(given)));
}

std::optional<std::string> Arguments::Text(const char* name) {
  const Json& value = Take(name);
  if (value.is_number()) return DumpJson(value);
  if (value.is_string() && !Contains(value.get_ref<const std::string&>(), '\0')) {
    return value.get<std::string>();
  }
  if (!value.is_null()) Refuse(name, "text");
  return std::nullopt;
}

std::optional<bool> Arguments::Flag(const char* name) {
  const Json& value = Take(name);
  if (value.is_boolean()) return value.get<bool>();
  if (!value.is_null()) Refuse(name, "true or false");
  return std::nullopt;
}

std::optional<int64_t> Arguments::Size(const char* name) {
  const auto text = Text(name);
  if (!text) return std::nullopt;
  const auto size = ParseSize(*text);
  if (size.ok()) return *size;
  Refuse(name, "a size such as 512MB or 2GB");
  return std::nullopt;
}

std::optional<int64_t> Arguments::DurationMs(const char* name) {
  const auto text = Text(name);
  const auto duration = text ? ParseDurationMs(*text) : std::nullopt;
  if (text && !duration) Refuse(name, "a duration such as 7d or '36 hours'");
  return duration;
}

std::optional<int64_t> Arguments::Instant(const char* name) {
  const auto text = Text(name);
  if (!text) return std::nullopt;
  const auto instant = ParseInstant(*text);
  status_ &= instant.status();
  return instant.ok() ? std::optional(*instant) : std::nullopt;
}

std::optional<Names> Arguments::List(const char* name) {
  const Json& value = Take(name);
  if (value.is_null()) return std::nullopt;
  if (value.is_string()) return SplitList(value.get<std::string>());
  Names names = StringsOf(value);
  if (!value.is_array() || names.size() != value.size()) Refuse(name, "a list of names");
  return names;
}

std::vector<std::pair<std::string, std::string>> Arguments::Pairs(const char* name) {
  const Json& value = Take(name);
  std::vector<std::pair<std::string, std::string>> pairs;
  bool valid = value.is_null() || value.is_object() || StringsOf(value).size() == value.size();
  for (const auto& [key, item] : value.items()) {
    if (!value.is_object()) break;
    valid &= item.is_primitive() && !item.is_null();
    pairs.emplace_back(key, item.is_string() ? item.get<std::string>() : DumpJson(item));
  }
  for (const std::string& list : StringsOf(value)) {
    // A comma that is not followed by another pair belongs to the value.
    Names parts = SplitList(list);
    if (!std::ranges::all_of(parts, [](const std::string& part) { return Contains(part, '='); }))
      parts = {list};
    for (const std::string& pair : parts) {
      const size_t equals = pair.find('=', pair.starts_with('"') ? pair.find("\"=") : 0);
      valid &= equals != std::string::npos;
      if (valid)
        pairs.emplace_back(Unquoted(pair.substr(0, equals)), Unquoted(pair.substr(equals + 1)));
    }
  }
  if (!valid) Refuse(name, "pairs such as COLUMN=VALUE");
  return pairs;
}

StringMap Arguments::Map(const char* name) {
  StringMap map;
  for (auto& [key, value] : Pairs(name)) map[key] = std::move(value);
  return map;
}

std::optional<size_t> Arguments::Choice(const char* name,
                                        std::span<const std::string_view> choices) {
  const auto text = Text(name);
  if (!text) return std::nullopt;
  const auto found = std::ranges::find(choices, ReplaceAll(Lower(Strip(*text)), "-", "_"));
  if (found != choices.end()) return found - choices.begin();
  Refuse(name, "one of " + Join(Names(choices.begin(), choices.end())));
  return std::nullopt;
}

Status Arguments::Finish() const {
  for (const auto& [name, value] : object_.items()) {
    if (!Contains(taken_, name)) return Fail(ErrorKind::kUsage, "there is no option '{}'", name);
  }
  return status_;
}

}  // namespace lakefeed
