#include "lakefeed/storage/http/message.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <ctime>
#include <ranges>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/secrets.h"

namespace lakefeed::storage {
namespace {

constexpr std::array<std::string_view, 7> kDays = {"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"};
constexpr std::array<std::string_view, 12> kMonths = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                                      "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};

std::tm Now() {
  const std::time_t seconds = NowMillis() / 1000;
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  return fields;
}

bool IsHostCharacter(char c) {
  return std::isalnum(static_cast<uint8_t>(c)) != 0 || Contains(std::string_view(".-_:[]"), c);
}

}  // namespace

Result<Url> Url::Parse(std::string_view text, std::string_view what) {
  Url url;
  text = Strip(text);
  const size_t scheme_end = text.find("://");
  const std::string scheme = Lower(text.substr(0, scheme_end));
  if (scheme_end != std::string_view::npos) text.remove_prefix(scheme_end + 3);
  url.secure = scheme == "https";
  if (const size_t mark = text.find('?'); mark != std::string_view::npos) {
    url.query = ParseForm(text.substr(mark + 1));
    text = text.substr(0, mark);
  }
  url.host = Lower(text.substr(0, text.find('/')));
  url.path = PercentEncode(text.substr(url.host.size()), "/%:@");
  if ((!url.secure && scheme != "http") || url.host.empty() ||
      !std::ranges::all_of(url.host, IsHostCharacter)) {
    return Fail(ErrorKind::kUsage, "{} is not an http or https URL", what);
  }
  if (url.host.ends_with(url.secure ? ":443" : ":80")) url.host.resize(url.host.rfind(':'));
  return url;
}

Url Url::Under(std::string_view name) const {
  Url url = *this;
  if (url.path.ends_with('/')) url.path.pop_back();
  url.path += "/" + PercentEncode(name, "/");
  return url;
}

bool Url::IsLoopback() const {
  const std::string name = host.substr(0, host.find(':'));
  return name == "localhost" || name.ends_with(".localhost") || host.starts_with("[::1]") ||
         (name.starts_with("127.") && name.find_first_not_of("0123456789.") == std::string::npos);
}

std::string Url::ToString() const {
  return fmt::format("{}://{}{}{}{}", secure ? "https" : "http", host, path.empty() ? "/" : path,
                     query.empty() ? "" : "?", FormText(query));
}

std::string FormText(const StringMap& fields) {
  Names pairs;
  for (const auto& [name, value] : fields)
    pairs.push_back(PercentEncode(name) + "=" + PercentEncode(value));
  return Join(pairs, "&");
}

// A plus sign stays one: in a pasted signature it is never a space.
StringMap ParseForm(std::string_view text) {
  StringMap fields;
  for (const auto part : std::views::split(text, '&')) {
    const std::string pair(part.begin(), part.end());
    if (pair.empty()) continue;
    const size_t equals = pair.find('=');
    const std::string value = equals == std::string::npos ? "" : pair.substr(equals + 1);
    fields[pair.substr(0, equals)] = DecodedUrl(value);
  }
  return fields;
}

bool Reply::IsTransient() const {
  return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

std::string Reply::Header(const std::string& name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? "" : found->second;
}

std::string FormatNow(const char* pattern) {
  const std::tm now = Now();
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), pattern, &now)};
}

std::string HttpDateNow() {
  const std::tm now = Now();
  return fmt::format("{}, {:02} {} {} {:02}:{:02}:{:02} GMT", kDays[now.tm_wday], now.tm_mday,
                     kMonths[now.tm_mon], 1900 + now.tm_year, now.tm_hour, now.tm_min, now.tm_sec);
}

std::optional<int64_t> ParseTimeMs(const std::string& text) {
  constexpr std::string_view kExample = "Sun, 06 Nov 1994 08:49:37 GMT";
  std::string iso = text;
  if (text.size() == kExample.size() && text.ends_with(" GMT")) {
    const auto month = std::ranges::find(kMonths, text.substr(8, 3)) - kMonths.begin();
    iso = fmt::format("{}-{:02}-{} {}", text.substr(12, 4), month + 1, text.substr(5, 2),
                      text.substr(17, 8));
  } else if (const size_t dot = iso.find('.'); dot != std::string::npos) {
    const size_t end = std::min(iso.find_first_not_of("0123456789", dot + 1), iso.size());
    if (end > dot + 4) iso.erase(dot + 4, end - dot - 4);
  }
  const auto time = ParseIsoTime(iso);
  return time ? std::optional(time->micros / 1000) : std::nullopt;
}

std::string Gist(const std::string& text) {
  constexpr size_t kMaxBytes = 300;
  const std::string masked = MaskSecrets(std::string(Strip(text)));
  const std::string line = masked.substr(0, masked.find_first_of("\r\n"));
  return std::string(Strip(Utf8Prefix(line, kMaxBytes), " ."));
}

}  // namespace lakefeed::storage
