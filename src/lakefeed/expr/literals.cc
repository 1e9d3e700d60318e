#include "lakefeed/expr/literals.h"

#include "lakefeed/core/text.h"
#include "lakefeed/expr/cast.h"
#include "lakefeed/expr/interval_literal.h"
#include "lakefeed/expr/numbers.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

bool IsString(const Token& token) {
  return token.kind == TokenKind::kString || token.kind == TokenKind::kDoubleQuoted;
}

Result<NodePtr> BinaryLiteral(const std::string& hex) {
  const std::string digits = hex.size() % 2 == 0 ? hex : "0" + hex;
  std::string escaped;
  for (size_t at = 0; at < digits.size(); at += 2) escaped += "%" + digits.substr(at, 2);
  auto bytes = PercentDecode(escaped);
  if (!bytes) return Fail(ErrorKind::kUsage, "X'{}' is not hexadecimal", Excerpt(hex));
  return Constant(std::make_shared<arrow::BinaryScalar>(std::move(*bytes)));
}

Result<NodePtr> TimeLiteral(const TypePtr& type, const std::string& text) {
  ARROW_ASSIGN_OR_RAISE(NodePtr value, Cast(Text(text), type));
  if (IsLiteral(*value)) return value;
  return Fail(ErrorKind::kUsage, "'{}' is not a valid {}", Excerpt(text), SqlName(*type));
}

Result<NodePtr> ParseWordLiteral(Tokens& tokens) {
  if (tokens.Skip("null")) return Null(arrow::null());
  if (tokens.Skip("true")) return Boolean(true);
  if (tokens.Skip("false")) return Boolean(false);
  const std::string& word = tokens.Peek().text;
  const Token& next = tokens.Peek(1);
  if (word == "interval") return ParseInterval(tokens);
  const TypePtr type = TypeNamed(word);
  if (!IsString(next) || (word != "x" && (!type || !IsTime(*type)))) return NodePtr();
  tokens.Take();
  tokens.Take();
  return type ? TimeLiteral(type, next.text) : BinaryLiteral(next.text);
}

Result<int> ParseSmallInteger(Tokens& tokens) {
  const auto number = ParseNumber<int>(tokens.Peek().source);
  if (!number) return tokens.Unexpected("a whole number");
  tokens.Take();
  return *number;
}

Result<TypePtr> ParseDecimalType(Tokens& tokens) {
  Digits digits{10, 0};
  if (tokens.Skip("(")) {
    ARROW_ASSIGN_OR_RAISE(digits.precision, ParseSmallInteger(tokens));
    if (tokens.Skip(",")) {
      ARROW_ASSIGN_OR_RAISE(digits.scale, ParseSmallInteger(tokens));
    }
    ARROW_RETURN_NOT_OK(tokens.Expect(")"));
  }
  if (digits.precision < 1 || digits.precision > kMaxDecimalDigits || digits.whole() < 0) {
    return Fail(ErrorKind::kUsage, "the type decimal({},{}) is not supported", digits.precision,
                digits.scale);
  }
  return arrow::decimal128(digits.precision, digits.scale);
}

}  // namespace

Result<NodePtr> ParseLiteral(Tokens& tokens) {
  if (tokens.Peek().kind == TokenKind::kWord) return ParseWordLiteral(tokens);
  if (IsString(tokens.Peek())) {
    std::string text = tokens.Take().text;
    while (tokens.Peek().kind == TokenKind::kString) text += tokens.Take().text;
    return Text(std::move(text));
  }
  // The sign belongs to the number, or the lowest integers could not be written.
  const bool negative = tokens.Peek(1).kind == TokenKind::kNumber && tokens.Skip("-");
  if (tokens.Peek().kind != TokenKind::kNumber) return NodePtr();
  return NumberLiteral(fmt::format("{}{}", negative ? "-" : "", tokens.Take().source));
}

Result<TypePtr> ParseType(Tokens& tokens) {
  if (tokens.Peek().kind != TokenKind::kWord) return tokens.Unexpected("a type");
  const std::string& name = tokens.Take().text;
  if (name == "decimal" || name == "dec" || name == "numeric") return ParseDecimalType(tokens);
  if (name == "varchar" || name == "char") {
    // Spark neither cuts nor pads in a cast.
    if (tokens.Skip("(")) {
      ARROW_RETURN_NOT_OK(ParseSmallInteger(tokens));
      ARROW_RETURN_NOT_OK(tokens.Expect(")"));
    }
    return arrow::utf8();
  }
  if (TypePtr type = TypeNamed(name)) return type;
  return Fail(ErrorKind::kUsage, "casting to the type {} is not supported", Excerpt(name));
}

}  // namespace lakefeed::expr
