#include "lakefeed/core/json.h"

namespace lakefeed {
namespace {

// Copying and printing a document recurse. A schema at its nesting limit needs about 300 levels.
constexpr int kMaxDepth = 512;

bool NestsTooDeeply(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t at = 0; at < text.size() && depth <= kMaxDepth; ++at) {
    const char c = text[at];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++at;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return depth > kMaxDepth;
}

}  // namespace

Json ParseJson(std::string_view text) {
  if (NestsTooDeeply(text)) return {};
  Json json = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (json.is_discarded()) return {};
  return json;
}

std::string DumpJson(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

const Json& Member(const Json& object, const char* name) {
  static const Json kAbsent;
  const auto found = object.find(name);
  return found == object.end() ? kAbsent : *found;
}

std::optional<std::string> StringMember(const Json& object, const char* name) {
  const Json& member = Member(object, name);
  return member.is_string() ? std::optional(member.get<std::string>()) : std::nullopt;
}

std::optional<int64_t> IntMember(const Json& object, const char* name) {
  const Json& member = Member(object, name);
  return member.is_number_integer() ? std::optional(member.get<int64_t>()) : std::nullopt;
}

std::optional<bool> BoolMember(const Json& object, const char* name) {
  const Json& member = Member(object, name);
  return member.is_boolean() ? std::optional(member.get<bool>()) : std::nullopt;
}

Names StringsOf(const Json& array) {
  Names strings;
  if (!array.is_array()) return strings;
  for (const Json& element : array) {
    if (element.is_string()) strings.push_back(element.get<std::string>());
  }
  return strings;
}

StringMap StringMapOf(const Json& object) {
  StringMap map;
  if (!object.is_object()) return map;
  for (const auto& [name, value] : object.items()) {
    if (value.is_string()) map[name] = value.get<std::string>();
  }
  return map;
}

}  // namespace lakefeed
