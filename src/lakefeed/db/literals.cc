#include "lakefeed/db/literals.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/text.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/db/sink/digits.h"

namespace lakefeed::db {
namespace {

constexpr char kQuote = '\'';

std::string WithBackslashesDoubled(std::string_view text) {
  return Quote(ReplaceAll(text, "\\", "\\\\"), kQuote);
}

// In T-SQL, a backslash before a line break removes both.
std::string SqlServerText(std::string_view text) {
  const std::string plain = "N" + Quote(text, kQuote);
  std::string split = ReplaceAll(plain, std::string_view("\0", 1), "' + NCHAR(0) + N'");
  split = ReplaceAll(ReplaceAll(split, "\\\n", "\\' + N'\n"), "\\\r", "\\' + N'\r");
  return split == plain ? plain : "(CAST(N'' AS nvarchar(max)) + " + split + ")";
}

// SQLite's reading of decimal digits can be one bit off, and scaling by two cannot.
std::string SqliteFloat(double value) {
  constexpr int kBits = std::numeric_limits<double>::digits;
  int exponent = 0;
  const auto mantissa = static_cast<int64_t>(std::ldexp(std::frexp(value, &exponent), kBits));
  std::string sql = fmt::format("({} * 1.0", mantissa);
  for (exponent -= kBits; exponent != 0;) {
    const int step = std::clamp(exponent, -kBits, kBits);
    sql += fmt::format(" {} {}", step < 0 ? '/' : '*', int64_t{1} << std::abs(step));
    exponent -= step;
  }
  return sql + ")";
}

bool HasOnly(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

}  // namespace

std::string TextLiteral(std::optional<Engine> engine, std::string_view text) {
  if (engine == Engine::kSqlServer) return SqlServerText(text);
  if (!engine) return WithBackslashesDoubled(text);
  if (IsPortableText(text) || engine == Engine::kOdbc) return Quote(text, kQuote);
  if (engine != Engine::kSqlite) return EncodedTextLiteral(*engine, text);
  return "(" + ReplaceAll(Quote(text, kQuote), std::string_view("\0", 1), "' || char(0) || '") +
         ")";
}

std::string EncodedTextLiteral(Engine engine, std::string_view text) {
  if (engine == Engine::kMysql) return fmt::format("_utf8mb4 X'{}'", Hex(text));
  std::string sql = "E'";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    sql += byte < 0x80 ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return sql + kQuote;
}

bool IsPortableText(std::string_view text) {
  return !Contains(text, '\\') && !Contains(text, '\0');
}

std::optional<std::string> NumberLiteral(std::string_view text) {
  const auto number = text.starts_with('+') ? std::nullopt : sink::ParseDigits(text);
  if (!number) return std::nullopt;
  // After another minus, a bare one would begin a comment.
  return number->negative ? "(" + number->Text() + ")" : number->Text();
}

std::string FloatLiteral(std::optional<Engine> engine, double value) {
  if (engine == Engine::kSqlite) return SqliteFloat(value);
  const std::string text = FloatText(value);
  return text.starts_with('-') ? "(" + text + ")" : text;
}

std::optional<std::string> BytesLiteral(std::optional<Engine> engine, std::string_view hex) {
  if (hex.size() % 2 != 0 || !HasOnly(hex, "0123456789abcdefABCDEF")) return std::nullopt;
  if (engine == Engine::kPostgres) return fmt::format("pg_catalog.decode('{}', 'hex')", hex);
  return engine == Engine::kSqlServer ? fmt::format("0x{}", hex) : fmt::format("X'{}'", hex);
}

std::optional<std::string> TimeLiteral(std::optional<Engine> engine, std::string_view text) {
  constexpr size_t kDateSize = 10;
  const auto time = ParseIsoTime(text);
  if (!time) return std::nullopt;
  // SQLite compares times as text, which Python writes with a space.
  if (engine == Engine::kSqlite) return Quote(ReplaceAll(text, "T", " "), kQuote);
  if (!time->has_time) {
    const std::string date = Quote(text.substr(0, kDateSize), kQuote);
    if (engine == Engine::kOdbc) return "{d " + date + "}";
    return engine == Engine::kSqlServer ? "CAST(" + date + " AS date)" : "DATE " + date;
  }
  const std::string plain = FormatTimestamp(time->micros);
  const std::string value = Quote(time->has_zone ? plain + "+00:00" : plain, kQuote);
  if (!engine) return (time->has_zone ? "TIMESTAMP " : "TIMESTAMP_NTZ ") + value;
  switch (*engine) {
    case Engine::kPostgres:
      return (time->has_zone ? "TIMESTAMPTZ " : "TIMESTAMP ") + value;
    case Engine::kSqlServer:
      return fmt::format("CAST({} AS {})", value, time->has_zone ? "datetimeoffset" : "datetime2");
    case Engine::kMysql:
      return fmt::format("TIMESTAMP '{}'", plain);  // The session is in UTC.
    default:
      return time->has_zone ? value : "{ts " + value + "}";
  }
}

}  // namespace lakefeed::db
