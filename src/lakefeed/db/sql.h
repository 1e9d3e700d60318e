#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "lakefeed/core/text.h"
#include "lakefeed/db/source.h"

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

/// " ORDER BY a, b DESC", with each column as `name(column)` gives it; nothing without an order.
template <typename Name>
std::string OrderBy(const std::vector<SortColumn>& order, const Name& name) {
  std::string clause;
  for (auto part = order.begin(); part != order.end(); ++part) {
    if (std::ranges::count(order.begin(), part, part->column, &SortColumn::column) > 0) continue;
    clause += (clause.empty() ? " ORDER BY " : ", ") + name(part->column);
    if (part->descending) clause += " DESC";
  }
  return clause;
}

}  // namespace lakefeed::db
