#include "lakefeed/db/sqlserver/tsql.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <vector>

#include "lakefeed/db/engine.h"
#include "lakefeed/db/sql.h"

namespace lakefeed::db::sqlserver {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

// What may stand before a parenthesis in a condition on one row.
constexpr auto kRowWords = std::to_array<std::string_view>(
    {"abs",      "and",       "between",  "case",       "cast",    "char",     "charindex",
     "coalesce", "concat",    "convert",  "datalength", "dateadd", "datediff", "datetime2",
     "day",      "decimal",   "else",     "iif",        "in",      "isnull",   "left",
     "len",      "like",      "lower",    "ltrim",      "month",   "nchar",    "not",
     "nullif",   "numeric",   "nvarchar", "or",         "replace", "right",    "round",
     "rtrim",    "substring", "then",     "trim",       "upper",   "varchar",  "when",
     "year"});
constexpr auto kOutsideWords =
    std::to_array<std::string_view>({"select", "current_timestamp", "current_date", "current_user",
                                     "session_user", "system_user", "user"});

struct Token {
  std::string text;  ///< In lower case, with its quotes.
  size_t begin = 0;
  int depth = 0;  ///< In parentheses, which themselves count as outside.
};

bool IsInWord(unsigned char c) {
  return std::isalnum(c) != 0 || c >= 0x80 || Contains(std::string_view("_@#$"), c);
}

/// Past the quote that closes the one at `at`.
size_t QuoteEnd(std::string_view sql, size_t at) {
  const char close = sql[at] == '[' ? ']' : sql[at];
  do {
    at = sql.find(close, at + 1);
    if (at == kNowhere) return sql.size();
    ++at;
  } while (at < sql.size() && sql[at] == close);
  return at;
}

/// Past the comment at `at`, if there is one. They nest.
size_t CommentEnd(std::string_view sql, size_t at) {
  if (sql.substr(at, 2) == "--") return std::min(sql.find_first_of("\r\n", at), sql.size());
  int open = 0;
  while (at < sql.size() && (open > 0 || sql.substr(at, 2) == "/*")) {
    const int change = (sql.substr(at, 2) == "/*" ? 1 : 0) - (sql.substr(at, 2) == "*/" ? 1 : 0);
    open += change;
    at += change == 0 ? 1 : 2;
  }
  return at;
}

std::vector<Token> Tokenise(std::string_view sql) {
  std::vector<Token> tokens;
  int depth = 0;
  for (size_t at = 0, end = 0; at < sql.size(); at = end) {
    end = CommentEnd(sql, at);
    if (end > at) continue;
    end = Contains(std::string_view("'\"["), sql[at]) ? QuoteEnd(sql, at) : at + 1;
    while (IsInWord(sql[at]) && end < sql.size() && IsInWord(sql[end])) ++end;
    if (Strip(sql.substr(at, 1)).empty()) continue;
    if (sql[at] == ')') --depth;
    tokens.push_back({Lower(sql.substr(at, end - at)), at, depth});
    if (sql[at] == '(') ++depth;
  }
  return tokens;
}

/// Whether no part of it ends up outside the parentheses that we put around it. There, T-SQL would
/// begin another statement, even without a semicolon.
bool StaysEnclosed(std::string_view sql) {
  const std::string enclosed = Enclose(std::string(sql));
  const std::vector<Token> tokens = Tokenise(enclosed);
  const auto outside = std::find_if(tokens.begin() + 1, tokens.end(),
                                    [](const Token& token) { return token.depth == 0; });
  return outside != tokens.end() && outside->begin == enclosed.size() - 1;
}

}  // namespace

std::string Bracket(std::string_view name) { return QuoteName(Engine::kSqlServer, name); }

Names SplitName(std::string_view name) {
  Names parts;
  for (size_t at = 0; at <= name.size();) {
    const bool quoted = at < name.size() && (name[at] == '[' || name[at] == '"');
    const size_t closed = quoted ? QuoteEnd(name, at) : at;
    const size_t end = std::min(name.find('.', closed), name.size());
    const std::string close(1, quoted && name[at] == '[' ? ']' : '"');
    const bool whole = quoted && end == closed && end - at > 1 && name[end - 1] == close[0];
    parts.push_back(whole ? ReplaceAll(name.substr(at + 1, end - at - 2), close + close, close)
                          : std::string(name.substr(at, end - at)));
    at = end + 1;
  }
  return parts;
}

Result<Subquery> AsSubquery(std::string_view query) {
  const std::vector<Token> tokens = Tokenise(query);
  const auto find = [&](std::string_view word) {
    const auto found = std::ranges::find_if(
        tokens, [&](const Token& token) { return token.depth == 0 && token.text == word; });
    return found == tokens.end() ? query.size() : found->begin;
  };
  const size_t semicolon = find(";");
  // A WITH can lead to any of these.
  const size_t write = std::min({find("insert"), find("update"), find("delete")});
  if (tokens.empty() || !StaysEnclosed(query) || write < query.size() ||
      (semicolon < query.size() && semicolon != tokens.back().begin)) {
    return Fail(ErrorKind::kUsage, "the query must be one SELECT, with its parentheses closed");
  }
  const bool limited = std::min(find("top"), find("offset")) < query.size();
  const size_t end = std::min({semicolon, find("option"), limited ? query.size() : find("order")});
  const size_t begin = tokens.front().text == "with" ? std::min(find("select"), end) : 0;
  const std::string body(query.substr(begin, end - begin));
  return Subquery{begin > 0 ? std::string(query.substr(0, begin)) + "\n" : "",
                  Enclose(body) + " AS source"};
}

Status CheckCondition(std::string_view condition) {
  if (StaysEnclosed(condition)) return Status::OK();
  return Fail(ErrorKind::kUsage,
              "--where must be one condition, with its parentheses, quotes and comments closed");
}

bool ReadsUncommitted(std::string_view sql) {
  return std::ranges::any_of(Tokenise(sql), [](const Token& token) {
    return token.text == "nolock" || token.text == "readuncommitted" || token.text == "readpast";
  });
}

std::string WordBeyondRow(std::string_view condition) {
  const std::vector<Token> tokens = Tokenise(condition);
  for (size_t i = 0; i < tokens.size(); ++i) {
    const std::string& word = tokens[i].text;
    const bool is_name = IsInWord(word.front()) || word.front() == '[' || word.front() == '"';
    const bool is_call = is_name && i + 1 < tokens.size() && tokens[i + 1].text == "(";
    const bool qualified = i > 0 && tokens[i - 1].text == ".";
    if (Contains(kOutsideWords, word) || word.starts_with('@') ||
        (is_call && (qualified || !Contains(kRowWords, word)))) {
      return word;
    }
  }
  return "";
}

}  // namespace lakefeed::db::sqlserver
