#include "lakefeed/delta/edit/column_type.h"

#include <vector>

#include "lakefeed/delta/log/schema.h"

namespace lakefeed::delta {
namespace {

/// The position of the first of `marks` outside brackets and backticks, or else the size.
size_t FindOutside(std::string_view text, std::string_view marks) {
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '`') quoted = !quoted;
    if (quoted) continue;
    if (depth == 0 && Contains(marks, c)) return at;
    if (c == '<' || c == '(') ++depth;
    if (c == '>' || c == ')') --depth;
  }
  return text.size();
}

std::vector<std::string_view> SplitAtCommas(std::string_view text) {
  std::vector<std::string_view> parts;
  for (size_t begin = 0; begin <= text.size();) {
    const size_t size = FindOutside(text.substr(begin), ",");
    parts.push_back(Strip(text.substr(begin, size)));
    begin += size + 1;
  }
  return parts;
}

Result<TypePtr> Parse(std::string_view text, int depth);

Result<FieldPtr> ParseField(std::string_view text, int depth) {
  const size_t end = FindOutside(text, ": ");
  const std::string_view name = text.substr(0, end);
  const std::string_view type_name = Strip(text.substr(end), ": ");
  if (name.empty() || type_name.empty()) {
    return Fail(ErrorKind::kUsage, "'{}' is not a struct's field; write it as NAME:TYPE",
                Excerpt(text));
  }
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, Parse(type_name, depth));
  const bool quoted = name.size() > 2 && name.starts_with('`') && name.ends_with('`');
  return arrow::field(
      quoted ? ReplaceAll(name.substr(1, name.size() - 2), "``", "`") : std::string(name), type);
}

Result<TypePtr> Parse(std::string_view text, int depth) {
  const size_t open = text.find('<');
  if (open == std::string_view::npos) return ParseTypeName(text);
  if (++depth > kMaxNesting) {
    return Fail(ErrorKind::kUsage, "a type is over the limit of {} levels of nesting", kMaxNesting);
  }
  const std::string kind = text.ends_with('>') ? Lower(Strip(text.substr(0, open))) : "";
  const auto parts = SplitAtCommas(text.substr(open + 1, text.size() - open - 2));
  if (kind == "struct") {
    arrow::FieldVector fields;
    for (const std::string_view part : parts) {
      ARROW_ASSIGN_OR_RAISE(fields.emplace_back(), ParseField(part, depth));
    }
    return arrow::struct_(fields);
  }
  if (kind == "array" && parts.size() == 1) return Parse(parts[0], depth).Map(ListOf);
  if (kind == "map" && parts.size() == 2) {
    ARROW_ASSIGN_OR_RAISE(const TypePtr key, Parse(parts[0], depth));
    ARROW_ASSIGN_OR_RAISE(const TypePtr value, Parse(parts[1], depth));
    return arrow::map(key, value);
  }
  return Fail(ErrorKind::kUsage,
              "'{}' is not a type; write struct<NAME:TYPE,...>, array<TYPE> or map<TYPE,TYPE>",
              Excerpt(text));
}

}  // namespace

Result<TypePtr> ParseColumnType(std::string_view text) { return Parse(Strip(text), 0); }

}  // namespace lakefeed::delta
