#include "lakefeed/db/filter.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <vector>

#include "lakefeed/db/literals.h"

namespace lakefeed::db {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

enum class Kind : uint8_t { kQuoted, kComment, kOther };

struct Piece {
  Kind kind = Kind::kOther;
  std::string_view text;
};

bool IsInWord(unsigned char c) { return std::isalnum(c) != 0 || c >= 0x80 || c == '_' || c == '$'; }

// Each of these gives the size of what `sql` begins with, or kNowhere if that is never closed.

size_t QuotedSize(std::string_view sql, size_t open, bool has_escapes) {
  const char close = sql[open] == '[' ? ']' : sql[open];
  for (size_t at = open + 1; at < sql.size(); ++at) {
    const bool doubled = sql[at] == close && at + 1 < sql.size() && sql[at + 1] == close;
    if (sql[at] == close && !doubled) return at + 1;
    if (doubled || (has_escapes && sql[at] == '\\')) ++at;
  }
  return kNowhere;
}

size_t BlockCommentSize(std::string_view sql, bool nests) {
  int depth = 1;
  for (size_t at = 2; at < sql.size(); ++at) {
    const std::string_view pair = sql.substr(at, 2);
    if (pair != "*/" && (!nests || pair != "/*")) continue;
    depth += pair == "*/" ? -1 : 1;
    ++at;
    if (depth == 0) return at + 1;
  }
  return kNowhere;
}

/// Zero if it is not `$tag$...$tag$`.
size_t DollarQuotedSize(std::string_view sql) {
  const size_t end = sql.find('$', 1);
  if (end == kNowhere || std::isdigit(static_cast<unsigned char>(sql[1])) != 0 ||
      !std::ranges::all_of(sql.substr(0, end), IsInWord)) {
    return 0;
  }
  const size_t close = sql.find(sql.substr(0, end + 1), end + 1);
  return close == kNowhere ? kNowhere : close + end + 1;
}

/// Zero if there is none.
size_t CommentSize(std::optional<Engine> engine, std::string_view sql) {
  const bool is_mysql = engine == Engine::kMysql;
  const bool nests = engine == Engine::kPostgres || engine == Engine::kSqlServer;
  if (sql.starts_with("/*")) return BlockCommentSize(sql, nests);
  const bool dashes = sql.starts_with("--") &&
                      (!is_mysql || sql.size() == 2 || static_cast<unsigned char>(sql[2]) <= ' ');
  if (!dashes && !(is_mysql && sql.starts_with('#'))) return 0;
  return std::min(sql.find_first_of(nests ? "\r\n" : "\n"), sql.size());
}

/// Zero if there is no string or name in quotes.
size_t StringOrNameSize(std::optional<Engine> engine, std::string_view sql) {
  const char first = sql.front();
  if (first == '\'' || first == '"') return QuotedSize(sql, 0, !engine || engine == Engine::kMysql);
  if (engine == Engine::kPostgres) {
    if (Lower(sql.substr(0, 2)) == "e'") return QuotedSize(sql, 1, true);
    return first == '$' ? DollarQuotedSize(sql) : 0;
  }
  if (!engine && (Lower(sql.substr(0, 2)) == "r'" || Lower(sql.substr(0, 2)) == "r\""))
    return QuotedSize(sql, 1, false);
  const bool has_brackets = engine == Engine::kSqlServer || engine == Engine::kSqlite;
  const bool is_name =
      (first == '[' && has_brackets) || (first == '`' && engine != Engine::kSqlServer);
  return is_name ? QuotedSize(sql, 0, false) : 0;
}

Result<std::vector<Piece>> Split(std::optional<Engine> engine, std::string_view sql) {
  if (Contains(sql, '\0')) return Fail(ErrorKind::kUsage, "it has a NUL character");
  std::vector<Piece> pieces;
  while (!sql.empty()) {
    size_t size = CommentSize(engine, sql);
    Kind kind = Kind::kComment;
    if (size == 0) {
      size = StringOrNameSize(engine, sql);
      kind = size > 0 ? Kind::kQuoted : Kind::kOther;
    }
    if (size == kNowhere)
      return Fail(ErrorKind::kUsage, "a quote or comment is never closed: {}", Excerpt(sql));
    if (size == 0) size = std::ranges::find_if_not(sql, IsInWord) - sql.begin();
    const bool is_marker = sql.starts_with("%s") && (sql.size() == 2 || !IsInWord(sql[2]));
    if (size == 0) size = is_marker || sql.starts_with("%%") ? 2 : 1;
    pieces.push_back({kind, sql.substr(0, size)});
    sql.remove_prefix(size);
  }
  return pieces;
}

Status CheckIsCondition(const std::vector<Piece>& pieces) {
  std::string closers;
  for (const auto& [kind, text] : pieces) {
    if (kind == Kind::kComment || text == ";") {
      return Fail(ErrorKind::kUsage, "it must be one condition, without {}",
                  text == ";" ? "a semicolon" : "comments");
    }
    if (text == "(" || text == "[") closers += text == "(" ? ')' : ']';
    if (text != ")" && text != "]") continue;
    if (!closers.ends_with(text)) return Fail(ErrorKind::kUsage, "its '{}' closes nothing", text);
    closers.pop_back();
  }
  return closers.empty() ? Status::OK()
                         : Fail(ErrorKind::kUsage, "it lacks a '{}'", closers.back());
}

// A database behind ODBC may find strings where we find none, and so end the condition early.
Status CheckInOtherDialects(std::string_view sql) {
  for (const Engine engine : {Engine::kPostgres, Engine::kSqlServer}) {
    if (const auto pieces = Split(engine, sql); pieces.ok())
      ARROW_RETURN_NOT_OK(CheckIsCondition(*pieces));
  }
  return Status::OK();
}

/// With each `\'` in a string as `''`, so that the string ends where it does under every sql_mode.
std::string WithQuotesDoubled(const std::vector<Piece>& pieces) {
  std::string sql;
  for (const auto& [kind, text] : pieces) {
    const bool has_escapes = kind == Kind::kQuoted && text.front() != '`';
    bool escaped = false;
    for (const char c : text) {
      if (escaped && c == text.front()) sql.back() = c;
      escaped = has_escapes && !escaped && c == '\\';
      sql += c;
    }
  }
  return sql;
}

std::optional<std::string> TaggedLiteral(std::optional<Engine> engine, const Json& value) {
  const std::string kind = StringMember(value, "kind").value_or("");
  const auto text = StringMember(value, "value");
  if (!text) return std::nullopt;
  if (kind == "datetime" || kind == "date") return TimeLiteral(engine, *text);
  if (kind == "decimal") return NumberLiteral(*text);
  if (kind == "bytes") return BytesLiteral(engine, *text);
  if (kind != "time" || text->find_first_not_of("0123456789:.+-") != kNowhere) return std::nullopt;
  return TextLiteral(engine, *text);
}

/// With `encodes`, text is harmless even if the server takes its place to be inside a string.
std::optional<std::string> Literal(std::optional<Engine> engine, const Json& value, bool encodes) {
  if (value.is_null()) return "NULL";
  if (value.is_boolean()) {
    const bool as_number = engine == Engine::kSqlServer || engine == Engine::kSqlite;
    return as_number ? std::to_string(static_cast<int>(value.get<bool>())) : DumpJson(value);
  }
  if (value.is_number_integer()) return NumberLiteral(DumpJson(value));
  if (value.is_number()) {
    const auto number = value.get<double>();
    return std::isfinite(number) ? std::optional(FloatLiteral(engine, number)) : std::nullopt;
  }
  if (!value.is_string()) return TaggedLiteral(engine, value);
  const auto& text = value.get_ref<const std::string&>();
  if (!IsUtf8(text) || (engine == Engine::kPostgres && Contains(text, '\0')) ||
      (engine == Engine::kOdbc && !IsPortableText(text))) {
    return std::nullopt;
  }
  const bool has_modes = engine == Engine::kPostgres || engine == Engine::kMysql;
  return encodes && has_modes ? EncodedTextLiteral(*engine, text) : TextLiteral(engine, text);
}

// Where `%s` marks the parameters, `?` is an operator and `%%` is a percent sign, even in a string.
Result<std::string> Bind(std::optional<Engine> engine, const std::vector<Piece>& pieces,
                         const Json& parameters) {
  if (!parameters.is_null() && !parameters.is_array())
    return Fail(ErrorKind::kUsage, "its parameters must be a list");
  const auto count = [&](std::string_view marker) {
    return static_cast<size_t>(std::ranges::count(pieces, marker, &Piece::text));
  };
  const size_t given = parameters.size();
  const bool by_percent =
      given > 0 && count("%s") > 0 && (count("%s") == given || count("?") != given);
  std::string_view marker = by_percent ? "%s" : "?";
  if (given == 0 && engine == Engine::kPostgres) marker = "";
  if (count(marker) != given) {
    return Fail(ErrorKind::kUsage, "it has {} ({}) and {}; give one for each",
                Counted(static_cast<int64_t>(count(marker)), "placeholder"), marker,
                Counted(static_cast<int64_t>(given), "parameter"));
  }
  // Whether a backslash escapes a quote is a setting of the server.
  const bool encodes = std::ranges::any_of(pieces, [](const Piece& piece) {
    return piece.text.find("\\'") != kNowhere || piece.text.find("\\\"") != kNowhere;
  });
  std::string sql;
  size_t next = 0;
  for (const Piece& piece : pieces) {
    if (piece.text != marker) {
      sql += by_percent ? ReplaceAll(piece.text, "%%", "%") : std::string(piece.text);
      continue;
    }
    const auto literal = Literal(engine, parameters[next], encodes);
    ++next;
    if (!literal) {
      return Fail(ErrorKind::kUsage,
                  "parameter {} is not a text, number, boolean, date, time or bytes that this "
                  "source can take",
                  next);
    }
    sql += " " + *literal + " ";
  }
  return sql;
}

}  // namespace

Result<std::string> BindFilter(std::optional<Engine> engine, const std::string& where,
                               const Json& parameters) {
  const auto bound = [&]() -> Result<std::string> {
    ARROW_ASSIGN_OR_RAISE(const auto given, Split(engine, where));
    const std::string sql = engine == Engine::kMysql ? WithQuotesDoubled(given) : where;
    ARROW_ASSIGN_OR_RAISE(const auto pieces, Split(engine, sql));
    ARROW_RETURN_NOT_OK(CheckIsCondition(pieces));
    if (engine == Engine::kOdbc) ARROW_RETURN_NOT_OK(CheckInOtherDialects(sql));
    return Bind(engine, pieces, parameters);
  }();
  return bound.ok() ? bound : About("the filter", bound.status());
}

Result<std::string> BindQuery(Engine engine, const std::string& query, const Json& parameters) {
  const auto pieces = Split(engine, query);
  const auto bound = pieces.ok() ? Bind(engine, *pieces, parameters) : pieces.status();
  return bound.ok() ? bound : About("the query", bound.status());
}

}  // namespace lakefeed::db
