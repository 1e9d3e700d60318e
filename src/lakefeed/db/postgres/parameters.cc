#include "lakefeed/db/postgres/parameters.h"

#include <cstdlib>
#include <memory>
#include <optional>

#include <libpq-fe.h>

#include "lakefeed/core/secrets.h"

namespace lakefeed::db::postgres {
namespace {

using Options = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

Options Parse(const std::string& text) {
  return {PQconninfoParse(text.c_str(), nullptr), PQconninfoFree};
}

/// Where "?keyword=" begins a URL's parameters. Any other question mark is part of a password.
size_t ParametersBegin(const std::string& url) {
  for (size_t at = url.find('?'); at != std::string::npos; at = url.find('?', at + 1)) {
    const size_t equals = url.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at + 1);
    if (equals == std::string::npos || url[equals] != '=') continue;
    if (Parse(url.substr(at + 1, equals - at) + "x")) return at;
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
  const auto encode = [](const std::string& text) {
    return PercentEncode(PercentDecode(text).value_or(text));
  };
  std::string user = encode(after_scheme.substr(0, user_end));
  if (colon < end) user += ":" + encode(after_scheme.substr(colon + 1, end - colon - 1));
  return user + after_scheme.substr(end);
}

}  // namespace

Result<StringMap> ParseParameters(const std::string& locator) {
  const size_t scheme_end = locator.find("://");
  const bool is_url = scheme_end < locator.find('=');
  const Options options =
      Parse(is_url ? "postgresql://" + EncodeUserPart(locator.substr(scheme_end + 3)) : locator);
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
  parameters["client_encoding"] = "UTF8";
  return parameters;
}

}  // namespace lakefeed::db::postgres
