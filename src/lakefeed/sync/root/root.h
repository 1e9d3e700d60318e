#pragma once

#include <string>
#include <vector>

#include "lakefeed/core/arguments.h"
#include "lakefeed/db/tables.h"
#include "lakefeed/delta/log/table.h"
#include "lakefeed/sync/job.h"

namespace lakefeed::sync {

/// A folder of Delta tables, or one table, and the choice that `select` makes among them.
class Root {
 public:
  explicit Root(Arguments& in);

  const std::string& location() const { return endpoint_.locator; }
  const StringMap& storage_options() const { return endpoint_.storage_options; }

  /// Fills tables().
  Status List(const Cancellation& cancellation);
  /// Refuses a root that has no table.
  Status CheckNotEmpty() const;
  /// A selector is a location.
  const std::vector<db::ListedTable>& tables() const { return tables_; }
  bool is_one_table() const { return is_one_table_; }

  bool Selects(const db::TableName& name) const;
  Result<delta::Table> Open(const db::ListedTable& table) const;

 private:
  Endpoint endpoint_;
  Names select_;
  std::vector<db::ListedTable> tables_;
  bool is_one_table_ = false;
};

}  // namespace lakefeed::sync
