#include "lakefeed/db/postgres/parameters.h"

#include <cstdlib>
#include <memory>
#include <optional>

#include <libpq-fe.h>

#include "lakefeed/core/secrets.h"

namespace lakefeed::db::postgres {
namespace {

constexpr std::string_view kBlanks = " \t\r\n\f\v";

using Options = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

Options Parse(const std::string& text) {
  return {PQconninfoParse(text.c_str(), nullptr), PQconninfoFree};
}

/// Whether the keyword is ours, which libpq would refuse.
bool IsOurs(std::string_view keyword) {
  return keyword == "password_file" || keyword == "password_command";
}

/// Where "?keyword=" begins a URL's parameters. Any other question mark is part of a password.
size_t ParametersBegin(const std::string& url) {
  for (size_t at = url.find('?'); at != std::string::npos; at = url.find('?', at + 1)) {
    const size_t equals = url.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at + 1);
    if (equals == std::string::npos || url[equals] != '=') continue;
    const std::string keyword = url.substr(at + 1, equals - at - 1);
    if (IsOurs(keyword) || Parse(keyword + "=x")) return at;
  }
  return std::string::npos;
}

// libpq ends the user part at the first '@' or '/', and would then take the rest of a password for
// a host name: it would look it up, and print it.
std::string EncodeUserPart(const std::string& after_scheme) {
  const size_t end = after_scheme.rfind('@', ParametersBegin(after_scheme));
  const size_t colon = after_scheme.find(':');
  const size_t user_end = std::min(colon, end);
  if (end == std::string::npos || after_scheme.find('/') < user_end) return after_scheme;
  const auto encode = [](const std::string& text) { return PercentEncode(DecodedUrl(text)); };
  std::string user = encode(after_scheme.substr(0, user_end));
  if (colon < end) user += ":" + encode(after_scheme.substr(colon + 1, end - colon - 1));
  return user + after_scheme.substr(end);
}

/// The URL without our parameters, which go into `ours`.
std::string TakeFromUrl(const std::string& url, StringMap& ours) {
  const size_t begin = ParametersBegin(url);
  std::string rest = url.substr(0, begin);
  for (size_t at = begin; at != std::string::npos; at = url.find('&', at + 1)) {
    const std::string parameter = url.substr(at + 1, url.find('&', at + 1) - at - 1);
    const size_t equals = parameter.find('=');
    if (equals != std::string::npos && IsOurs(parameter.substr(0, equals))) {
      const std::string value = parameter.substr(equals + 1);
      ours[parameter.substr(0, equals)] = DecodedUrl(value);
    } else {
      rest += (rest.size() == begin ? "?" : "&") + parameter;
    }
  }
  return rest;
}

/// Just past the closing quote or the blank that ends the value after `equals`.
size_t EndOfValue(const std::string& text, size_t equals) {
  size_t at = std::min(text.find_first_not_of(kBlanks, equals + 1), text.size());
  const bool quoted = text[at] == '\'';
  if (quoted) ++at;
  while (at < text.size() && (quoted ? text[at] != '\'' : !Contains(kBlanks, text[at])))
    at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

/// The keyword=value pairs without ours. What is malformed is left for libpq to refuse.
std::string TakeFromPairs(const std::string& text, StringMap& ours) {
  std::string rest;
  size_t begin = 0;
  for (size_t equals = text.find('='); equals != std::string::npos;
       equals = text.find('=', begin)) {
    const size_t end = EndOfValue(text, equals);
    const std::string keyword(Strip(std::string_view(text).substr(begin, equals - begin), kBlanks));
    const Options value = IsOurs(keyword) ? Parse("user" + text.substr(equals, end - equals))
                                          : Options(nullptr, PQconninfoFree);
    if (!value) rest += text.substr(begin, end - begin);
    for (const auto* option = value.get(); value && option->keyword != nullptr; ++option) {
      if (option->val != nullptr) ours[keyword] = option->val;
    }
    begin = end;
  }
  return rest + text.substr(begin);
}

}  // namespace

Result<StringMap> ParseParameters(const std::string& locator) {
  const size_t scheme_end = locator.find("://");
  const bool is_url = scheme_end < locator.find('=');
  StringMap ours;
  const Options options = Parse(
      is_url ? "postgresql://" + TakeFromUrl(EncodeUserPart(locator.substr(scheme_end + 3)), ours)
             : TakeFromPairs(locator, ours));
  // libpq's own message would quote the text, password and all.
  if (!options) {
    return Fail(ErrorKind::kUsage,
                "the PostgreSQL source is malformed or has an unknown option; write it like "
                "postgresql://USER@HOST:5432/DATABASE or \"host=HOST dbname=DATABASE user=USER\", "
                "with single quotes around a value that has spaces");
  }
  // The keepalives notice a server that vanished without a word within two minutes.
  StringMap parameters = {{"fallback_application_name", "lakefeed"},
                          {"keepalives_idle", "60"},
                          {"keepalives_interval", "10"},
                          {"keepalives_count", "6"}};
  if (std::getenv("PGCONNECT_TIMEOUT") == nullptr) parameters["connect_timeout"] = "20";
  for (const PQconninfoOption* option = options.get(); option->keyword != nullptr; ++option) {
    if (option->val == nullptr) continue;
    parameters[option->keyword] = option->val;
    if (std::string_view(option->keyword).ends_with("password")) RegisterSecret(option->val);
  }
  parameters.merge(ours);
  parameters["client_encoding"] = "UTF8";
  return parameters;
}

}  // namespace lakefeed::db::postgres
