#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/core/error.h"

namespace lakefeed::files {

/// A JSON value whose numbers keep their text, so that none is rounded before its type is known.
struct JsonValue {
  enum class Kind : uint8_t { kNull, kBool, kNumber, kString, kArray, kObject };

  Kind kind = Kind::kNull;
  std::string key;   ///< Of a member of an object.
  std::string text;  ///< Of a scalar. A string is unescaped.
  std::vector<JsonValue> children;

  std::string Dump() const;
};

/// Reuses the memory of `value`.
Status ParseJsonValue(std::string_view text, JsonValue& value);

}  // namespace lakefeed::files
