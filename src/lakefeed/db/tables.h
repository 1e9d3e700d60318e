#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "lakefeed/core/context.h"
#include "lakefeed/db/engine.h"
#include "lakefeed/db/pool.h"

namespace lakefeed::db {

struct ListedTable {
  TableName name;        ///< SQLite's one schema is "main".
  std::string selector;  ///< For Selector::table.
  bool is_view = false;
  bool is_readable = true;
  int64_t estimated_rows = 0;  ///< From statistics, or from its size. Zero if unknown.
};

struct TableList {
  std::string default_schema;
  Names schemas;                    ///< Empty ones too.
  std::vector<ListedTable> tables;  ///< Sorted. No partitions, and none of the system's.
};

/// `pool` may be null.
Result<TableList> ListTables(const std::string& locator, const std::shared_ptr<Pool>& pool,
                             const Cancellation& cancellation);

}  // namespace lakefeed::db
