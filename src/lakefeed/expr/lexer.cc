#include "lakefeed/expr/lexer.h"

#include <algorithm>
#include <array>
#include <optional>

#include <arrow/util/utf8.h>

#include "lakefeed/core/text.h"

namespace lakefeed::expr {
namespace {

constexpr auto kNone = std::string_view::npos;

Status SyntaxError(std::string_view sql, std::string_view rest, std::string_view problem) {
  const std::string_view before = sql.substr(0, rest.data() - sql.data());
  const auto characters = std::ranges::count_if(
      before, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; });
  return Fail(ErrorKind::kUsage, "syntax error at position {}: {}", characters + 1, problem);
}

/// Stops at a comment that is never closed.
std::string_view SkipBlanks(std::string_view rest) {
  while (true) {
    rest.remove_prefix(std::min(rest.find_first_not_of(" \t\r\n\f\v"), rest.size()));
    if (rest.starts_with("--")) {
      rest.remove_prefix(std::min(rest.find('\n'), rest.size()));
    } else if (rest.starts_with("/*") && rest.find("*/", 2) != kNone) {
      rest.remove_prefix(rest.find("*/", 2) + 2);
    } else {
      return rest;
    }
  }
}

std::optional<uint32_t> Code(std::string_view text, size_t digits, int base) {
  if (text.size() < digits) return std::nullopt;
  uint32_t code = 0;
  const char* end = text.data() + digits;
  if (std::from_chars(std::to_address(text.begin()), end, code, base).ptr != end) {
    return std::nullopt;
  }
  return code;
}

/// Appends what the text after a backslash stands for, and returns how much of it that took.
size_t Unescape(std::string_view rest, std::string& out) {
  size_t size = rest[0] == 'U' ? 9 : 5;
  auto code = rest[0] == 'u' || rest[0] == 'U' ? Code(rest.substr(1), size - 1, 16) : std::nullopt;
  if (code && *code >= 0xD800 && *code < 0xDC00 && rest.substr(size).starts_with("\\u")) {
    const uint32_t low = Code(rest.substr(size + 2), 4, 16).value_or(0);
    if (low >= 0xDC00 && low < 0xE000) code = 0x10000 + ((*code - 0xD800) << 10U) + (low - 0xDC00);
    size += 6;
  }
  if (rest[0] == '0' || rest[0] == '1') {
    size = 3;
    code = Code(rest, size, 8);
  }
  if (code) {
    // What is not a character becomes invalid UTF-8, which the caller refuses.
    out += arrow::util::WideStringToUTF8({static_cast<wchar_t>(*code)}).ValueOr("\xFF");
    return size;
  }
  constexpr std::string_view kLetters = "0bnrtZ";
  constexpr std::array<char, 6> kMeanings = {'\0', '\b', '\n', '\r', '\t', '\x1A'};
  if (rest[0] == '%' || rest[0] == '_') out += '\\';  // LIKE still needs to see it.
  out += kLetters.find(rest[0]) == kNone ? rest[0] : kMeanings.at(kLetters.find(rest[0]));
  return 1;
}

std::optional<Token> ReadQuoted(std::string_view rest, bool raw) {
  const char quote = rest[raw ? 1 : 0];
  Token token{.kind = quote == '"' && !raw ? TokenKind::kDoubleQuoted : TokenKind::kString};
  if (quote == '`') token.kind = TokenKind::kBackticked;
  for (size_t at = raw ? 2 : 1; at < rest.size(); ++at) {
    const bool more = at + 1 < rest.size();
    if (rest[at] == '\\' && more && !raw && quote != '`') {
      at += Unescape(rest.substr(at + 1), token.text);
    } else if (rest[at] != quote) {
      token.text += rest[at];
    } else if (more && rest[at + 1] == quote) {
      token.text += rest[++at];
    } else {
      token.source = rest.substr(0, at + 1);
      return token;
    }
  }
  return std::nullopt;
}

// A number takes all that follows it, so that "1x" is a bad number instead of two tokens.
size_t NumberSize(std::string_view rest) {
  size_t size = 1;
  for (; size < rest.size(); ++size) {
    const char c = rest[size];
    const bool after_e = rest[size - 1] == 'e' || rest[size - 1] == 'E';
    if (!IsWordByte(c) && c != '.' && (!after_e || (c != '+' && c != '-'))) break;
  }
  return size;
}

std::optional<Token> ReadToken(std::string_view rest) {
  const char second = rest.size() > 1 ? rest[1] : ' ';
  const bool raw = (rest[0] == 'r' || rest[0] == 'R') && (second == '\'' || second == '"');
  if (raw || rest[0] == '\'' || rest[0] == '"' || rest[0] == '`') return ReadQuoted(rest, raw);
  if (rest.starts_with("/*")) return std::nullopt;
  Token token{.kind = TokenKind::kSymbol, .source = rest.substr(0, 1)};
  if (IsDigit(rest[0]) || (rest[0] == '.' && IsDigit(second))) {
    token = {TokenKind::kNumber, rest.substr(0, NumberSize(rest))};
  } else if (IsWordByte(rest[0])) {
    token = {TokenKind::kWord, {rest.begin(), std::ranges::find_if_not(rest, IsWordByte)}};
  }
  for (const std::string_view symbol :
       {"<=", "<=>", ">=", "<>", "!=", "==", "||", "::", "<<", ">>", ">>>"}) {
    if (rest.starts_with(symbol)) token.source = rest.substr(0, symbol.size());
  }
  token.text = Lower(token.source);
  return token;
}

}  // namespace

std::string NameOf(const Token& token) {
  if (token.kind == TokenKind::kWord) return std::string(token.source);
  if (token.kind != TokenKind::kDoubleQuoted) return token.text;
  return ReplaceAll(token.source.substr(1, token.source.size() - 2), "\"\"", "\"");
}

Result<Tokens> Tokens::Read(std::string_view sql) {
  Tokens tokens;
  tokens.sql_ = sql;
  std::string_view rest = SkipBlanks(sql);
  while (!rest.empty()) {
    auto token = ReadToken(rest);
    if (!token) return SyntaxError(sql, rest, "this quote or comment is never closed");
    if (!IsUtf8(token->text)) return SyntaxError(sql, rest, "this is not valid UTF-8");
    rest = SkipBlanks(rest.substr(token->source.size()));
    tokens.tokens_.push_back(std::move(*token));
  }
  tokens.tokens_.push_back({.source = rest});
  return tokens;
}

const Token& Tokens::Peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& Tokens::Take() {
  const Token& token = Peek();
  ++next_;
  return token;
}

bool Tokens::At(std::string_view text, size_t ahead) const {
  const Token& token = Peek(ahead);
  return (token.kind == TokenKind::kWord || token.kind == TokenKind::kSymbol) && token.text == text;
}

bool Tokens::Skip(std::string_view text) {
  if (!At(text)) return false;
  ++next_;
  return true;
}

Status Tokens::Expect(std::string_view text) {
  return Skip(text) ? Status::OK() : Unexpected(Quote(text, '\''));
}

Status Tokens::Unexpected(std::string_view expected) const {
  const Token& token = Peek();
  const std::string found = token.kind == TokenKind::kEnd ? "the end" : Excerpt(token.source);
  return SyntaxError(sql_, token.source, fmt::format("expected {}, found {}", expected, found));
}

}  // namespace lakefeed::expr
