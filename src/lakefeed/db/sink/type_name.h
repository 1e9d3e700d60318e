#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/db/sink.h"

namespace lakefeed::db::sink {

/// An SQL type, taken apart.
struct TypeName {
  Names words;             ///< Those outside the parentheses, in lower case.
  std::vector<int> sizes;  ///< Empty for "(max)".
  bool is_max = false;
  Names members;  ///< The quoted texts in the parentheses.

  std::string base() const { return words.empty() ? "" : words.front(); }
  int Size(size_t position, int otherwise) const {
    return position < sizes.size() ? sizes[position] : otherwise;
  }
};

TypeName ParseTypeName(std::string_view text);

/// Refuses what could be more than a type in a column's definition.
Status CheckTypeShape(const SinkColumn& column);

/// What text stands for, by the source's type.
enum class Meaning : uint8_t { kText, kUuid, kJson, kNumber, kTimeOfDay };

Meaning MeaningOf(const SinkColumn& column, const SinkPlan& plan);

/// The most characters that the source's type allows, if it says.
std::optional<int> DeclaredLength(const SinkColumn& column, const SinkPlan& plan);

/// The bytes that each key column of varying length may take, in an index entry of `total`.
int KeyShare(const SinkPlan& plan, int total);

}  // namespace lakefeed::db::sink
