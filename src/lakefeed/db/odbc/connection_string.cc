#include "lakefeed/db/odbc/connection_string.h"

#include <odbcinst.h>

#include <algorithm>
#include <array>
#include <mutex>

#include "lakefeed/core/secrets.h"

namespace lakefeed::db::odbc {
namespace {

constexpr std::array<std::string_view, 8> kTellingKeywords = {
    "addr", "address", "data source", "driver", "dsn", "network address", "server", "servername"};

Status Malformed(std::string_view fault) {
  return Fail(
      ErrorKind::kUsage,
      "the connection string has {}; write it like Server=HOST,1433;Database=NAME;Uid=USER, "
      "with braces around a value that has a semicolon, and each }} in it twice",
      fault);
}

bool OpensEnclosure(std::string_view text) { return text.find_first_of("{'\"") == 0; }

/// Takes a value and the semicolon after it off the front of `text`.
Result<std::string> TakeValue(std::string_view& text) {
  text = Strip(text);
  std::string value;
  const bool enclosed = OpensEnclosure(text);
  if (enclosed) {
    const char close = text.front() == '{' ? '}' : text.front();
    while (true) {
      const size_t end = text.find(close, 1);
      if (end == std::string_view::npos) return Malformed("a brace or a quote that is not closed");
      value += text.substr(1, end);
      text.remove_prefix(end + 1);
      if (!text.starts_with(close)) break;
    }
    value.pop_back();
  }
  const std::string_view rest = text.substr(0, text.find(';'));
  text.remove_prefix(std::min(rest.size() + 1, text.size()));
  if (!enclosed) return std::string(Strip(rest));
  if (!Strip(rest).empty()) return Malformed("text after a closing brace or quote");
  return value;
}

/// One value, or with a null key the section's keys, or with a null section the sections.
Names ReadProfile(const char* section, const char* key, const char* file) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::string buffer(size_t{16} * 1024, '\0');
  SQLGetPrivateProfileString(section, key, "", buffer.data(), static_cast<int>(buffer.size()) - 2,
                             file);
  Names found;
  for (const char* at = buffer.c_str(); *at != '\0'; at += found.back().size() + 1) {
    found.emplace_back(at);
  }
  return found;
}

}  // namespace

Result<StringMap> ParseConnectionString(std::string_view text) {
  StringMap options;
  if (Contains(text, '\0')) return Malformed("a NUL character");
  while (!(text = text.substr(std::min(text.find_first_not_of("; \t\r\n"), text.size()))).empty()) {
    const size_t equals = text.find_first_of("=;");
    if (equals == std::string_view::npos || text[equals] != '=')
      return Malformed("a part without an equals sign");
    const std::string keyword = Lower(Strip(text.substr(0, equals)));
    text.remove_prefix(equals + 1);
    ARROW_ASSIGN_OR_RAISE(const std::string value, TakeValue(text));
    if (keyword == "pwd" || keyword.ends_with("password") || keyword.ends_with("secret") ||
        keyword.ends_with("token")) {
      RegisterSecret(value);
    }
    options[keyword] = value;
  }
  return options;
}

bool IsConnectionString(std::string_view text) {
  for (size_t at = 0; at < text.size(); at = std::min(text.find(';', at), text.size()) + 1) {
    const size_t equals = text.find('=', at);
    if (equals == std::string_view::npos) break;
    if (Contains(kTellingKeywords, Lower(Strip(text.substr(at, equals - at))))) return true;
  }
  return false;
}

bool NeedsBraces(std::string_view value) {
  return Contains(value, ';') || OpensEnclosure(value) || Strip(value) != value;
}

// The driver manager goes by whichever of DSN and Driver comes first.
std::string ConnectionString(const StringMap& options) {
  std::string text;
  for (const auto& [keyword, value] : options) {
    const bool braced = keyword == "driver" || NeedsBraces(value);
    const std::string part =
        fmt::format("{}={};", keyword, braced ? "{" + ReplaceAll(value, "}", "}}") + "}" : value);
    text.insert(keyword == "driver" || keyword == "dsn" ? 0 : text.size(), part);
  }
  return text;
}

std::string OptionOf(const StringMap& options, const std::string& keyword) {
  const auto found = options.find(keyword);
  return found == options.end() ? "" : found->second;
}

StringMap DataSourceOptions(const std::string& name) {
  StringMap options;
  if (name.empty()) return options;
  for (const std::string& key : ReadProfile(name.c_str(), nullptr, "odbc.ini")) {
    options[Lower(key)] = Join(ReadProfile(name.c_str(), key.c_str(), "odbc.ini"));
  }
  return options;
}

Names InstalledDrivers() {
  Names drivers = ReadProfile(nullptr, nullptr, "odbcinst.ini");
  std::erase_if(drivers,
                [](const std::string& name) { return name == "ODBC" || name == "ODBC Drivers"; });
  return drivers;
}

std::string DescribeDriver(const StringMap& options) {
  const std::string name =
      OptionOf(options.contains("dsn") ? DataSourceOptions(options.at("dsn")) : options, "driver");
  if (name.empty()) return name;
  return Lower(name + " " + Join(ReadProfile(name.c_str(), "Driver", "odbcinst.ini")));
}

}  // namespace lakefeed::db::odbc
