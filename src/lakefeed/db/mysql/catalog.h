#pragma once

#include <string>
#include <vector>

#include "lakefeed/db/mysql/connection.h"
#include "lakefeed/db/mysql/types.h"
#include "lakefeed/db/source.h"
#include "lakefeed/db/tables.h"

namespace lakefeed::db::mysql {

/// What is read. For a query, `database` is the connection's and `table` is empty.
struct Subject {
  std::string database;
  std::string table;
  std::string from;  ///< As SQL.
  std::string label;
  bool is_derived = true;  ///< A view or a query.
};

struct Description {
  Relation relation;
  std::vector<Field> fields;  ///< One for each of the relation's columns.
  std::string engine;         ///< Empty for a view or a query.
  int64_t bytes = 0;
};

Result<Subject> FindSubject(Connection& connection, const Selector& selector,
                            const Cancellation& stop);

/// The connection must hold the subject's definition still.
Result<Description> DescribeSubject(Connection& connection, const Selector& selector,
                                    const Subject& subject, const Cancellation& stop);

Isolation IsolationOf(const std::string& engine);

/// What `doctor` prints.
Result<Json> DescribeAccess(Connection& connection, const Cancellation& stop);

Result<TableList> ReadTableList(Connection& connection, const Cancellation& stop);

}  // namespace lakefeed::db::mysql
