#include "lakefeed/expr/patterns.h"

#include <algorithm>
#include <optional>

#include <arrow/compute/api_scalar.h>

#include "lakefeed/core/text.h"
#include "lakefeed/expr/compare.h"
#include "lakefeed/expr/kernels.h"
#include "lakefeed/expr/logic.h"
#include "lakefeed/expr/strings.h"
#include "lakefeed/expr/types.h"

namespace lakefeed::expr {
namespace {

// Bytes that UTF-8 never has stand for the wildcards, once the escapes are gone.
constexpr char kAnyRun = '\xFF';
constexpr char kAnyCharacter = '\xFE';
constexpr std::string_view kWildcards = "\xFE\xFF";

NodePtr ArrowMatch(const char* function, const NodePtr& value, std::string_view pattern) {
  const auto options =
      std::make_shared<arrow::compute::MatchSubstringOptions>(std::string(pattern));
  return Call(arrow::boolean(), {value}, ArrowKernel(function, options), kInfallible);
}

/// The strings with a prefix are a range, and a range can skip files.
Result<NodePtr> StartsWith(const NodePtr& value, std::string prefix) {
  ARROW_ASSIGN_OR_RAISE(const NodePtr from,
                        Compare(Comparison::kGreaterOrEqual, value, Text(prefix)));
  if (prefix.empty()) return from;
  prefix.back() = static_cast<char>(static_cast<unsigned char>(prefix.back()) + 1);
  ARROW_ASSIGN_OR_RAISE(const NodePtr to, Compare(Comparison::kLess, value, Text(prefix)));
  return Junction(Op::kAnd, {from, to});
}

Result<std::string> Unescape(std::string_view pattern, char escape, ErrorKind kind) {
  std::string plain;
  for (size_t at = 0; at < pattern.size(); ++at) {
    const char c = pattern[at];
    if (c == escape) {
      const char next = ++at < pattern.size() ? pattern[at] : '\0';
      if (next != '%' && next != '_' && next != escape) {
        return Fail(kind, "in the LIKE pattern '{}', {} must be followed by %, _ or itself",
                    Excerpt(pattern), escape);
      }
      plain += next;
    } else if (c == '%') {
      plain += kAnyRun;
    } else {
      plain += c == '_' ? kAnyCharacter : c;
    }
  }
  return plain;
}

// Only the latest % ever needs to take more, so the time is at worst the product of the lengths.
bool Matches(std::string_view text, std::string_view pattern) {
  std::optional<std::string_view> after_run;
  std::string_view resume;
  while (!text.empty()) {
    if (pattern.starts_with(kAnyRun)) {
      pattern.remove_prefix(1);
      after_run = pattern;
      resume = text;
    } else if (pattern.starts_with(kAnyCharacter) || pattern.starts_with(text[0])) {
      text.remove_prefix(pattern[0] == kAnyCharacter ? CharacterSize(text) : 1);
      pattern.remove_prefix(1);
    } else if (after_run) {
      resume.remove_prefix(CharacterSize(resume));
      text = resume;
      pattern = *after_run;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of(kAnyRun) == std::string_view::npos;
}

Result<NodePtr> LikeLiteral(const NodePtr& value, const std::string& pattern) {
  const size_t wildcard = pattern.find_first_of(kWildcards);
  if (wildcard == std::string::npos) return Compare(Comparison::kEqual, value, Text(pattern));
  const std::string_view core = Strip(pattern, kWildcards.substr(1));
  if (core.find_first_of(kWildcards) == std::string_view::npos) {
    const Place open_start = pattern.ends_with(kAnyRun) ? Place::kAnywhere : Place::kEnd;
    return HasPart({value, Text(std::string(core))}, wildcard > 0 ? Place::kStart : open_start);
  }
  const NodePtr match = RowCall(
      arrow::boolean(), {value},
      [pattern](const Row& row) { return Truth(Matches(row.Bytes(0), pattern)); }, kInfallible);
  if (wildcard == 0) return match;
  ARROW_ASSIGN_OR_RAISE(const NodePtr prefix, StartsWith(value, pattern.substr(0, wildcard)));
  return Junction(Op::kAnd, {prefix, match});
}

}  // namespace

Result<NodePtr> HasPart(const Nodes& args, Place place) {
  ARROW_ASSIGN_OR_RAISE(const Nodes text, AsStrings(args, /*keep_binary=*/true));
  if (IsLiteral(*text[1]) && text[1]->type->id() == Type::STRING) {
    const std::string_view part = BytesOf(*text[1]->value);
    if (place == Place::kStart || part.empty()) return StartsWith(text[0], std::string(part));
    return ArrowMatch(place == Place::kEnd ? "ends_with" : "match_substring", text[0], part);
  }
  const auto has_part = [place](const Row& row) {
    if (place == Place::kStart) return Truth(row.Bytes(0).starts_with(row.Bytes(1)));
    if (place == Place::kEnd) return Truth(row.Bytes(0).ends_with(row.Bytes(1)));
    return Truth(row.Bytes(0).find(row.Bytes(1)) != std::string_view::npos);
  };
  return RowCall(arrow::boolean(), text, has_part, kInfallible);
}

Result<NodePtr> Like(const NodePtr& value, const NodePtr& pattern, char escape, bool ignore_case) {
  ARROW_ASSIGN_OR_RAISE(Nodes text, AsStrings({value, pattern}));
  if (ignore_case) {
    ARROW_ASSIGN_OR_RAISE(text[0], ToLower({text[0]}));
    ARROW_ASSIGN_OR_RAISE(text[1], ToLower({text[1]}));
  }
  if (IsLiteral(*text[1])) {
    ARROW_ASSIGN_OR_RAISE(const std::string plain,
                          Unescape(BytesOf(*text[1]->value), escape, ErrorKind::kUsage));
    return LikeLiteral(text[0], plain);
  }
  return RowCall(arrow::boolean(), text, [escape](const Row& row) -> Result<Cell> {
    ARROW_ASSIGN_OR_RAISE(const auto plain, Unescape(row.Bytes(1), escape, ErrorKind::kData));
    return Truth(Matches(row.Bytes(0), plain));
  });
}

Result<NodePtr> RegexLike(const NodePtr& value, const NodePtr& pattern) {
  ARROW_ASSIGN_OR_RAISE(const Nodes text, AsStrings({value, pattern}));
  if (text[1]->op != Op::kConstant) {
    return Fail(ErrorKind::kUsage, "RLIKE needs a constant pattern");
  }
  if (!IsLiteral(*text[1])) return Null(arrow::boolean());
  const arrow::compute::MatchSubstringOptions options{std::string(BytesOf(*text[1]->value))};
  // Java intersects character classes with &&, which RE2 would take for two ampersands.
  const size_t both = options.pattern.find("&&");
  const size_t open = options.pattern.rfind('[', both);
  if (both != std::string::npos && open != std::string::npos &&
      options.pattern.find(']', open) > both) {
    return Fail(ErrorKind::kUsage, "RLIKE does not support && in a character class");
  }
  const Status status = Compute("match_substring_regex", {Text("")->value}, &options).status();
  if (!status.ok()) {
    return Fail(ErrorKind::kUsage, "RLIKE does not support the pattern '{}': {}",
                Excerpt(options.pattern),
                ReplaceAll(status.message(), " in match_substring_regex", ""));
  }
  return ArrowMatch("match_substring_regex", text[0], options.pattern);
}

}  // namespace lakefeed::expr
