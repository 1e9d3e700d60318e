#include "lakefeed/db/sink/type_name.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <sstream>

namespace lakefeed::db::sink {
namespace {

// The words that may follow a type's first. A name follows the last three.
constexpr std::array<std::string_view, 24> kLaterWords = {
    "precision", "varying", "with",    "without", "time", "zone",    "unsigned", "signed",
    "zerofill",  "year",    "month",   "day",     "hour", "minute",  "second",   "to",
    "character", "char",    "varchar", "big",     "int",  "collate", "charset",  "set"};

/// The text in quotes that `rest` begins with, which it takes from there.
std::optional<std::string> TakeQuoted(std::string_view& rest) {
  const char quote = rest.front();
  std::string text;
  for (size_t at = 1; at < rest.size(); ++at) {
    if (rest[at] == quote && (at + 1 == rest.size() || rest[at + 1] != quote)) {
      rest.remove_prefix(at + 1);
      return text;
    }
    text += rest[at];
    if (rest[at] == quote) ++at;
  }
  return std::nullopt;
}

bool IsWordCharacter(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return std::isalnum(byte) != 0 || c == '_' || c == '.' || byte >= 0x80;
}

/// Quotes and parentheses pair up, and commas and texts stand only inside the latter.
bool IsWellFormed(std::string_view rest) {
  if (Contains(rest, '\\') || Contains(rest, '\0')) return false;
  bool inside = false;
  while (!rest.empty()) {
    const char c = rest.front();
    if (c == (inside ? '\'' : '"')) {
      if (!TakeQuoted(rest)) return false;
      continue;
    }
    if (!inside && rest.starts_with("[]")) {
      rest.remove_prefix(1);
    } else if (c == (inside ? ')' : '(')) {
      inside = !inside;
    } else if (!IsWordCharacter(c) && c != ' ' && (!inside || c != ',')) {
      return false;
    }
    rest.remove_prefix(1);
  }
  return !inside;
}

void AddSizes(const std::string& text, TypeName& type) {
  std::istringstream parts(ReplaceAll(text, ",", " "));
  for (std::string part; parts >> part;) {
    if (const auto size = ParseNumber<int>(part)) type.sizes.push_back(*size);
    type.is_max |= part == "max";
  }
}

}  // namespace

TypeName ParseTypeName(std::string_view text) {
  TypeName type;
  std::string outside;
  std::string sizes;
  bool inside = false;
  while (!text.empty()) {
    const char c = text.front();
    if (inside && c == '\'') {
      const auto member = TakeQuoted(text);
      if (!member) break;
      type.members.push_back(*member);
      continue;
    }
    if (c == '(' || c == ')') inside = c == '(';
    (inside ? sizes : outside) += c == '(' || c == ')' ? ' ' : c;
    text.remove_prefix(1);
  }
  std::istringstream words(Lower(ReplaceAll(outside, "[]", " ")));
  for (std::string word; words >> word;) type.words.push_back(word);
  AddSizes(Lower(sizes), type);
  return type;
}

Status CheckTypeShape(const SinkColumn& column) {
  const Names words = ParseTypeName(column.sql_type).words;
  bool is_type = IsWellFormed(column.sql_type) && !words.empty();
  for (size_t i = 1; i < words.size(); ++i) {
    const bool is_name = i > 1 && Contains(std::span(kLaterWords).last(3), words[i - 1]);
    const bool in_quotes = std::ranges::count(Join(std::span(words).first(i)), '"') % 2 == 1;
    is_type &= is_name || in_quotes || Contains(kLaterWords, words[i]);
  }
  if (is_type) return Status::OK();
  return Fail(ErrorKind::kUsage,
              "'{}' in type_overrides is not a type for column '{}'; give only a type, such as "
              "numeric(18,4)",
              Excerpt(column.sql_type), column.name);
}

Meaning MeaningOf(const SinkColumn& column, const SinkPlan& plan) {
  // SQLite's declarations bind no value.
  if (!plan.source_engine || plan.source_engine == Engine::kSqlite ||
      plan.source_engine == Engine::kOdbc || column.source_type.ends_with("[]")) {
    return Meaning::kText;
  }
  const TypeName type = ParseTypeName(column.source_type);
  const std::string base = type.base();
  if (base == "uuid" || base == "uniqueidentifier") return Meaning::kUuid;
  if (base == "json" || base == "jsonb") return Meaning::kJson;
  if (base == "numeric" || base == "decimal") return Meaning::kNumber;
  // MySQL's is a duration, and PostgreSQL's may be 24:00.
  const bool is_time = base == "time" && plan.source_engine == Engine::kSqlServer;
  return is_time && type.Size(0, 7) < 7 ? Meaning::kTimeOfDay : Meaning::kText;
}

std::optional<int> DeclaredLength(const SinkColumn& column, const SinkPlan& plan) {
  const TypeName type = ParseTypeName(column.source_type);
  const bool binds = plan.source_engine && plan.source_engine != Engine::kSqlite &&
                     !column.source_type.ends_with("[]");
  const bool is_text = type.base().ends_with("char") || type.base() == "character";
  if (!binds || !is_text || type.Size(0, 0) <= 0) return std::nullopt;
  return type.sizes[0];
}

int KeyShare(const SinkPlan& plan, int total) {
  constexpr int kFixedBytes = 20;
  int varying = 0;
  for (const SinkColumn& column : plan.columns) {
    if (!Contains(plan.key, column.name)) continue;
    if (arrow::is_fixed_width(column.type->id())) {
      total -= kFixedBytes;
    } else {
      ++varying;
    }
  }
  return total / std::max(varying, 1);
}

}  // namespace lakefeed::db::sink
