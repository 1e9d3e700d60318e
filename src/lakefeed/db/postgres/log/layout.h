#pragma once

#include <optional>
#include <vector>

#include "lakefeed/db/postgres/log/messages.h"
#include "lakefeed/db/postgres/log/published_table.h"

namespace lakefeed::db::postgres {

/// Where a table's values are in its changes. A place of -1 stands for NULL.
struct Layout {
  size_t width = 0;
  std::vector<int> columns;  ///< For each column of the request.
  std::vector<int> inputs;   ///< For each input of the derivation.
};

/// Empty if the changes were made under another definition of the table. With `lenient`, only if
/// that leaves their meaning in doubt: added, dropped and widened columns do not.
std::optional<Layout> MatchLayout(const PublishedTable& table, const RelationMessage& relation,
                                  bool lenient);

}  // namespace lakefeed::db::postgres
