#pragma once

#include <string>

#include "lakefeed/core/text.h"

namespace lakefeed::db {

/// The user's SQL in parentheses. The line break ends a trailing comment.
inline std::string Enclose(const std::string& sql) { return "(" + sql + "\n)"; }

/// " WHERE (a) AND (b)", leaving out empty conditions; nothing if all are.
inline std::string Where(const Names& conditions) {
  std::string clause;
  for (const std::string& condition : conditions) {
    if (!condition.empty()) clause += (clause.empty() ? " WHERE " : " AND ") + Enclose(condition);
  }
  return clause;
}

}  // namespace lakefeed::db
