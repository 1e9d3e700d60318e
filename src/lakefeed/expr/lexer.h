#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/core/error.h"

namespace lakefeed::expr {

enum class TokenKind : uint8_t {
  kWord,
  kBackticked,
  kDoubleQuoted,
  kString,
  kNumber,
  kSymbol,
  kEnd
};

struct Token {
  TokenKind kind = TokenKind::kEnd;
  std::string_view source;
  /// A word in lower case, a symbol, or what quotes stand for as a string.
  std::string text;
};

/// The name that a word or a quoted token spells.
std::string NameOf(const Token& token);

/// A position in the tokens of an expression, whose text must outlive this.
class Tokens {
 public:
  static Result<Tokens> Read(std::string_view sql);

  const Token& Peek(size_t ahead = 0) const;
  const Token& Take();

  /// `text` is a symbol, or a keyword in lower case.
  bool At(std::string_view text, size_t ahead = 0) const;
  bool Skip(std::string_view text);
  Status Expect(std::string_view text);

  /// A syntax error at the next token.
  Status Unexpected(std::string_view expected) const;

 private:
  std::string_view sql_;
  std::vector<Token> tokens_;
  size_t next_ = 0;
};

}  // namespace lakefeed::expr
