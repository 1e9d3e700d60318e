#include "lakefeed/expr/parser.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "lakefeed/expr/arithmetic.h"
#include "lakefeed/expr/bits.h"
#include "lakefeed/expr/cast.h"
#include "lakefeed/expr/compare.h"
#include "lakefeed/expr/functions.h"
#include "lakefeed/expr/lexer.h"
#include "lakefeed/expr/literals.h"
#include "lakefeed/expr/logic.h"
#include "lakefeed/expr/names.h"
#include "lakefeed/expr/nested.h"
#include "lakefeed/expr/patterns.h"
#include "lakefeed/expr/strings.h"

namespace lakefeed::expr {
namespace {

template <typename Meaning, size_t Size>
using Spellings = std::array<std::pair<std::string_view, Meaning>, Size>;

constexpr Spellings<Comparison, 8> kComparisons = {{{"=", Comparison::kEqual},
                                                    {"==", Comparison::kEqual},
                                                    {"<>", Comparison::kNotEqual},
                                                    {"!=", Comparison::kNotEqual},
                                                    {"<", Comparison::kLess},
                                                    {"<=", Comparison::kLessOrEqual},
                                                    {">", Comparison::kGreater},
                                                    {">=", Comparison::kGreaterOrEqual}}};
constexpr Spellings<Operator, 2> kSums = {{{"+", Operator::kAdd}, {"-", Operator::kSubtract}}};
constexpr Spellings<Operator, 4> kProducts = {{{"*", Operator::kMultiply},
                                               {"/", Operator::kDivide},
                                               {"%", Operator::kRemainder},
                                               {"div", Operator::kQuotient}}};

struct BitSpelling {
  std::string_view text;
  BitOperator op;
  int tightness;
};

constexpr std::array<BitSpelling, 6> kBits = {{{"|", BitOperator::kOr, 0},
                                               {"^", BitOperator::kXor, 1},
                                               {"&", BitOperator::kAnd, 2},
                                               {"<<", BitOperator::kLeft, 3},
                                               {">>", BitOperator::kRight, 3},
                                               {">>>", BitOperator::kRightUnsigned, 3}}};
constexpr std::array<std::string_view, 9> kKeywords = {"and", "or", "when", "then", "else",
                                                       "end", "as", "is",   "in"};

/// One method for each level of precedence, from the loosest.
class Parser {
 public:
  Parser(Tokens tokens, const Scope& scope) : tokens_(std::move(tokens)), scope_(scope) {}

  Result<NodePtr> Whole() {
    ARROW_ASSIGN_OR_RAISE(NodePtr node, Disjunction());
    if (tokens_.Peek().kind != TokenKind::kEnd) {
      return tokens_.Unexpected("a supported operator or the end");
    }
    ARROW_RETURN_NOT_OK(CheckSize(*node));
    return node;
  }

 private:
  using Level = Result<NodePtr> (Parser::*)();

  /// All recursion passes through here.
  Result<NodePtr> Nested(Level level = &Parser::Disjunction) {
    if (++depth_ > kMaxNesting) return TooDeep();
    ARROW_ASSIGN_OR_RAISE(NodePtr node, (this->*level)());
    --depth_;
    ARROW_RETURN_NOT_OK(CheckSize(*node));
    return node;
  }

  template <typename Meaning, size_t Size>
  std::optional<Meaning> SkipOneOf(const Spellings<Meaning, Size>& spellings) {
    for (const auto& [text, meaning] : spellings) {
      if (tokens_.Skip(text)) return meaning;
    }
    return std::nullopt;
  }

  Result<NodePtr> Chain(Op op, Level operand) {
    Nodes operands;
    do {
      ARROW_ASSIGN_OR_RAISE(operands.emplace_back(), (this->*operand)());
    } while (tokens_.Skip(op == Op::kAnd ? "and" : "or"));
    if (operands.size() == 1) return operands.front();
    for (NodePtr& node : operands) {
      ARROW_ASSIGN_OR_RAISE(node, Condition(node, op == Op::kAnd ? "AND" : "OR"));
    }
    return Junction(op, operands);
  }

  Result<NodePtr> Disjunction() { return Chain(Op::kOr, &Parser::Conjunction); }

  Result<NodePtr> Conjunction() { return Chain(Op::kAnd, &Parser::Negation); }

  Result<NodePtr> Negation() {
    if (!tokens_.Skip("not") && !tokens_.Skip("!")) return Test();
    ARROW_ASSIGN_OR_RAISE(NodePtr operand, Nested(&Parser::Negation));
    ARROW_ASSIGN_OR_RAISE(operand, Condition(operand, "NOT"));
    return Not(operand);
  }

  Result<NodePtr> Test() {
    ARROW_ASSIGN_OR_RAISE(NodePtr value, Comparing());
    const bool is = tokens_.Skip("is");
    const bool negated = tokens_.Skip("not");
    ARROW_ASSIGN_OR_RAISE(NodePtr test, is ? IsTest(value) : InfixTest(value));
    if (test) return negated ? Not(test) : test;
    if (negated) return tokens_.Unexpected("IN, BETWEEN, LIKE, ILIKE or RLIKE");
    return value;
  }

  Result<NodePtr> IsTest(const NodePtr& value) {
    if (tokens_.Skip("null") || tokens_.Skip("unknown")) return IsNull(value);
    if (tokens_.At("true") || tokens_.At("false")) {
      ARROW_ASSIGN_OR_RAISE(const NodePtr condition, Condition(value, "IS TRUE or IS FALSE"));
      return IsTrue(tokens_.Take().text == "true" ? condition : Not(condition));
    }
    if (!tokens_.Skip("distinct")) return tokens_.Unexpected("NULL, TRUE, FALSE or DISTINCT FROM");
    ARROW_RETURN_NOT_OK(tokens_.Expect("from"));
    ARROW_ASSIGN_OR_RAISE(const NodePtr other, Comparing());
    ARROW_ASSIGN_OR_RAISE(const NodePtr same, NullSafeEqual(value, other));
    return Not(same);
  }

  /// A null pointer if no test follows.
  Result<NodePtr> InfixTest(const NodePtr& value) {
    if (tokens_.Skip("between")) return Between(value);
    if (tokens_.Skip("like")) return LikeTest(value, false);
    if (tokens_.Skip("ilike")) return LikeTest(value, true);
    if (tokens_.Skip("rlike") || tokens_.Skip("regexp")) {
      ARROW_ASSIGN_OR_RAISE(const NodePtr pattern, Bits());
      return RegexLike(value, pattern);
    }
    if (!tokens_.Skip("in")) return NodePtr();
    ARROW_RETURN_NOT_OK(tokens_.Expect("("));
    ARROW_ASSIGN_OR_RAISE(const Nodes candidates, ListToParenthesis());
    return In(value, candidates);
  }

  Result<NodePtr> Between(const NodePtr& value) {
    ARROW_ASSIGN_OR_RAISE(const NodePtr low, Bits());
    ARROW_RETURN_NOT_OK(tokens_.Expect("and"));
    ARROW_ASSIGN_OR_RAISE(const NodePtr high, Bits());
    ARROW_ASSIGN_OR_RAISE(const NodePtr from, Compare(Comparison::kGreaterOrEqual, value, low));
    ARROW_ASSIGN_OR_RAISE(const NodePtr to, Compare(Comparison::kLessOrEqual, value, high));
    return Junction(Op::kAnd, {from, to});
  }

  Result<NodePtr> LikeTest(const NodePtr& value, bool ignore_case) {
    ARROW_ASSIGN_OR_RAISE(const NodePtr pattern, Bits());
    if (!tokens_.Skip("escape")) return Like(value, pattern, '\\', ignore_case);
    if (tokens_.Peek().kind != TokenKind::kString || tokens_.Peek().text.size() != 1) {
      return tokens_.Unexpected("one ASCII character in quotes");
    }
    return Like(value, pattern, tokens_.Take().text[0], ignore_case);
  }

  Result<NodePtr> Comparing() {
    ARROW_ASSIGN_OR_RAISE(NodePtr left, Bits());
    while (true) {
      const auto comparison = SkipOneOf(kComparisons);
      if (!comparison && !tokens_.Skip("<=>")) return left;
      ARROW_ASSIGN_OR_RAISE(const NodePtr right, Bits());
      ARROW_ASSIGN_OR_RAISE(
          left, comparison ? Compare(*comparison, left, right) : NullSafeEqual(left, right));
      ARROW_RETURN_NOT_OK(CheckSize(*left));
    }
  }

  /// Operators that bind at least as tightly as `tightness`.
  Result<NodePtr> Bits(int tightness = 0) {
    ARROW_ASSIGN_OR_RAISE(NodePtr left, Sum());
    while (true) {
      const auto* found = std::ranges::find_if(kBits, [&](const BitSpelling& spelling) {
        return spelling.tightness >= tightness && tokens_.At(spelling.text);
      });
      if (found == kBits.end()) return left;
      tokens_.Take();
      ARROW_ASSIGN_OR_RAISE(const NodePtr right, Bits(found->tightness + 1));
      ARROW_ASSIGN_OR_RAISE(left, Bitwise({left, right}, found->op));
      ARROW_RETURN_NOT_OK(CheckSize(*left));
    }
  }

  Result<NodePtr> Sum() {
    ARROW_ASSIGN_OR_RAISE(NodePtr left, Product());
    while (true) {
      const auto op = SkipOneOf(kSums);
      if (!op && !tokens_.Skip("||")) return left;
      ARROW_ASSIGN_OR_RAISE(const NodePtr right, Product());
      ARROW_ASSIGN_OR_RAISE(left, op ? Arithmetic(*op, left, right) : Concat({left, right}));
      ARROW_RETURN_NOT_OK(CheckSize(*left));
    }
  }

  Result<NodePtr> Product() {
    ARROW_ASSIGN_OR_RAISE(NodePtr left, Signed());
    while (const auto op = SkipOneOf(kProducts)) {
      ARROW_ASSIGN_OR_RAISE(const NodePtr right, Signed());
      ARROW_ASSIGN_OR_RAISE(left, Arithmetic(*op, left, right));
      ARROW_RETURN_NOT_OK(CheckSize(*left));
    }
    return left;
  }

  Result<NodePtr> Signed() {
    if (tokens_.Skip("~")) {
      ARROW_ASSIGN_OR_RAISE(const NodePtr operand, Nested(&Parser::Signed));
      return BitwiseNot(operand);
    }
    const bool minus = tokens_.Peek(1).kind != TokenKind::kNumber && tokens_.Skip("-");
    if (minus || tokens_.Skip("+")) {
      ARROW_ASSIGN_OR_RAISE(const NodePtr operand, Nested(&Parser::Signed));
      return minus ? Negate(operand) : AsNumber(operand, "a plus sign");
    }
    ARROW_ASSIGN_OR_RAISE(NodePtr value, Primary());
    while (tokens_.At("::") || tokens_.At("[") || tokens_.At(".")) {
      ARROW_ASSIGN_OR_RAISE(value, Suffixed(value));
      ARROW_RETURN_NOT_OK(CheckSize(*value));
    }
    return value;
  }

  Result<NodePtr> Suffixed(const NodePtr& value) {
    if (tokens_.Skip("::")) {
      ARROW_ASSIGN_OR_RAISE(const TypePtr type, ParseType(tokens_));
      return Cast(value, type);
    }
    if (tokens_.Skip(".")) {
      ARROW_ASSIGN_OR_RAISE(const std::string name, Name());
      return Field(value, name);
    }
    tokens_.Take();
    ARROW_ASSIGN_OR_RAISE(const NodePtr key, Nested());
    ARROW_RETURN_NOT_OK(tokens_.Expect("]"));
    return Subscript(value, key);
  }

  Result<NodePtr> Primary() {
    const Token& token = tokens_.Peek();
    if (token.kind == TokenKind::kBackticked ||
        (token.kind == TokenKind::kDoubleQuoted &&
         (tokens_.At(".", 1) || NamesColumn(scope_, NameOf(token))))) {
      return Reference();
    }
    ARROW_ASSIGN_OR_RAISE(NodePtr node, ParseLiteral(tokens_));
    if (node) return node;
    if (token.kind == TokenKind::kWord) return Word();
    if (!tokens_.Skip("(")) return tokens_.Unexpected("a value");
    ARROW_ASSIGN_OR_RAISE(node, Nested());
    ARROW_RETURN_NOT_OK(tokens_.Expect(")"));
    return node;
  }

  Result<NodePtr> Word() {
    const std::string& word = tokens_.Peek().text;
    if (tokens_.Skip("case")) return CaseExpression();
    if (tokens_.At("(", 1) && !Contains(kKeywords, word)) return Invocation();
    const bool clock = word == "current_date" || word == "current_timestamp";
    const bool special = clock || word == "select" || Contains(kKeywords, word);
    if (!special || NamesColumn(scope_, word)) return Reference();
    if (clock) return CallFunction(tokens_.Take().text, {});
    if (word == "select") return Fail(ErrorKind::kUsage, "subqueries (SELECT) are not supported");
    return tokens_.Unexpected("a value");
  }

  Result<std::string> Name() {
    const TokenKind kind = tokens_.Peek().kind;
    if (kind != TokenKind::kWord && kind != TokenKind::kBackticked &&
        kind != TokenKind::kDoubleQuoted) {
      return tokens_.Unexpected("a name");
    }
    return NameOf(tokens_.Take());
  }

  Result<NodePtr> Reference() {
    Names parts;
    do {
      ARROW_ASSIGN_OR_RAISE(parts.emplace_back(), Name());
    } while (tokens_.Skip("."));
    return Resolve(scope_, parts);
  }

  Result<NodePtr> Invocation() {
    const std::string& name = tokens_.Take().text;
    tokens_.Take();
    if (name == "cast" || name == "try_cast") {
      ARROW_ASSIGN_OR_RAISE(const NodePtr value, Nested());
      ARROW_RETURN_NOT_OK(tokens_.Expect("as"));
      ARROW_ASSIGN_OR_RAISE(const TypePtr type, ParseType(tokens_));
      ARROW_RETURN_NOT_OK(tokens_.Expect(")"));
      return Cast(value, type, name == "cast" ? CastMode::kCast : CastMode::kTry);
    }
    ARROW_RETURN_NOT_OK(CheckFunction(name));
    if (tokens_.Skip(")")) return CallFunction(name, {});
    ARROW_ASSIGN_OR_RAISE(const Nodes args, ListToParenthesis());
    return CallFunction(name, args);
  }

  Result<Nodes> ListToParenthesis() {
    Nodes items;
    do {
      ARROW_ASSIGN_OR_RAISE(items.emplace_back(), Nested());
    } while (tokens_.Skip(","));
    ARROW_RETURN_NOT_OK(tokens_.Expect(")"));
    return items;
  }

  Result<NodePtr> CaseExpression() {
    NodePtr subject;
    if (!tokens_.At("when")) {
      ARROW_ASSIGN_OR_RAISE(subject, Nested());
    }
    ARROW_RETURN_NOT_OK(tokens_.Expect("when"));
    Nodes parts;
    do {
      ARROW_ASSIGN_OR_RAISE(parts.emplace_back(), Nested());
      if (subject) {
        ARROW_ASSIGN_OR_RAISE(parts.back(), Compare(Comparison::kEqual, subject, parts.back()));
      }
      ARROW_RETURN_NOT_OK(tokens_.Expect("then"));
      ARROW_ASSIGN_OR_RAISE(parts.emplace_back(), Nested());
    } while (tokens_.Skip("when"));
    parts.push_back(Null(arrow::null()));
    if (tokens_.Skip("else")) {
      ARROW_ASSIGN_OR_RAISE(parts.back(), Nested());
    }
    ARROW_RETURN_NOT_OK(tokens_.Expect("end"));
    return Case(std::move(parts));
  }

  Tokens tokens_;
  const Scope& scope_;
  int depth_ = 0;
};

}  // namespace

Result<NodePtr> Parse(std::string_view sql, const Scope& scope) {
  ARROW_ASSIGN_OR_RAISE(Tokens tokens, Tokens::Read(sql));
  return Parser(std::move(tokens), scope).Whole();
}

}  // namespace lakefeed::expr
