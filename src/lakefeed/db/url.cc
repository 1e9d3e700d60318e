#include "lakefeed/db/url.h"

#include <algorithm>
#include <cctype>

#include "lakefeed/core/secrets.h"

namespace lakefeed::db {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr int kLastPort = 65'535;

/// Where "?name=", or a final "?", begins the options. Any other question mark is part of a
/// password.
size_t OptionsBegin(std::string_view text) {
  const auto is_in_name = [](unsigned char c) {
    return std::isalnum(c) != 0 || Contains(std::string_view("_-+%"), c);
  };
  for (size_t at = text.find('?'); at != kNowhere; at = text.find('?', at + 1)) {
    const size_t equals = text.find('=', at);
    if (equals == kNowhere || equals == at + 1) continue;
    if (std::ranges::all_of(text.substr(at + 1, equals - at - 1), is_in_name)) return at;
  }
  return text.size() - (text.ends_with('?') ? 1 : 0);
}

Status Malformed(std::string_view fault) {
  return Fail(ErrorKind::kUsage,
              "the source's URL has {}; write it like SCHEME://USER:PASSWORD@HOST:PORT/DATABASE"
              "?NAME=VALUE, with %3F for a question mark in a password",
              fault);
}

Status ParseAddress(std::string_view address, Url& url) {
  const size_t bracket = address.starts_with('[') ? address.find(']') : kNowhere;
  const size_t port = address.find_first_of(":,", bracket == kNowhere ? 0 : bracket);
  if (address.starts_with('[') &&
      (bracket == kNowhere || bracket + 1 != std::min(port, address.size())))
    return Malformed("no valid address in its brackets");
  url.host =
      DecodedUrl(bracket == kNowhere ? address.substr(0, port) : address.substr(1, bracket - 1));
  if (port == kNowhere || port + 1 == address.size()) return Status::OK();
  const int number = ParseNumber<int>(address.substr(port + 1)).value_or(0);
  url.port = number;
  return number >= 1 && number <= kLastPort ? Status::OK() : Malformed("no valid port");
}

Status ParseOptions(std::string_view text, Url& url) {
  while (!text.empty()) {
    const std::string_view option = text.substr(0, text.find('&'));
    text.remove_prefix(std::min(option.size() + 1, text.size()));
    if (option.empty()) continue;
    const size_t equals = option.find('=');
    if (equals == kNowhere) return Malformed("an option without a value");
    url.options[Lower(DecodedUrl(option.substr(0, equals)))] =
        DecodedUrl(option.substr(equals + 1));
  }
  return Status::OK();
}

}  // namespace

Result<Url> ParseUrl(const std::string& text) {
  const size_t scheme_end = text.find("://");
  if (scheme_end == kNowhere) return Malformed("no scheme");
  std::string_view rest = std::string_view(text).substr(scheme_end + 3);
  const size_t options_begin = OptionsBegin(rest);
  const std::string_view options = rest.substr(std::min(options_begin + 1, rest.size()));
  rest = rest.substr(0, options_begin);
  Url url;
  const size_t user_end = rest.rfind('@');
  const size_t name_end = std::min(user_end, rest.find(':'));
  if (user_end != kNowhere && rest.find('/') > name_end) {
    url.options["user"] = DecodedUrl(rest.substr(0, name_end));
    if (name_end < user_end)
      url.options["password"] = DecodedUrl(rest.substr(name_end + 1, user_end - name_end - 1));
    rest.remove_prefix(user_end + 1);
  }
  const size_t slash = rest.find('/');
  if (slash != kNowhere) url.database = DecodedUrl(rest.substr(slash + 1));
  ARROW_RETURN_NOT_OK(ParseAddress(rest.substr(0, slash), url));
  ARROW_RETURN_NOT_OK(ParseOptions(options, url));
  if (url.options.contains("password")) RegisterSecret(url.options["password"]);
  return url;
}

}  // namespace lakefeed::db
