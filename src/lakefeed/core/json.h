#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "lakefeed/core/text.h"

namespace lakefeed {

using Json = nlohmann::ordered_json;
using StringMap = std::map<std::string, std::string>;

/// Null if `text` is not JSON, or nests too deeply to handle.
Json ParseJson(std::string_view text);
std::string DumpJson(const Json& json, int indent = -1);

// These never throw: a member that is absent or of another type reads as empty.
const Json& Member(const Json& object, const char* name);
std::optional<std::string> StringMember(const Json& object, const char* name);
std::optional<int64_t> IntMember(const Json& object, const char* name);
std::optional<bool> BoolMember(const Json& object, const char* name);
Names StringsOf(const Json& array);
StringMap StringMapOf(const Json& object);

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace lakefeed
