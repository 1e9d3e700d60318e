#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakefeed/db/odbc/connection.h"
#include "lakefeed/db/sqlserver/tsql.h"
#include "lakefeed/db/sqlserver/types.h"
#include "lakefeed/db/tables.h"

namespace lakefeed::db::sqlserver {

/// The table, view or query that was asked for.
struct Subject {
  std::string database;
  std::string label;
  std::string kind;
  std::string object_id;  ///< Empty for a query.
  std::string name;       ///< Quoted, with its schema.
  Subquery source;
  std::string query;

  bool is_table() const { return kind == "table"; }
};

struct Description {
  Relation relation;
  std::vector<SqlType> types;
  std::optional<int> version_column;
  std::vector<int> key;
  bool key_is_primary = false;
  bool key_is_clustered = false;
  bool is_memory_optimized = false;
  std::vector<int> indexed;     ///< The first columns of its indexes.
  std::vector<int> masked;      ///< Columns whose real values this user cannot see.
  std::string volatile_column;  ///< One whose value can change without a write, if there is any.
  std::string altered_at;
};

/// Makes the subject's database the connection's own.
Result<Subject> FindSubject(odbc::Connection& connection, const Selector& selector,
                            const Cancellation& stop);

Result<Description> DescribeSubject(odbc::Connection& connection, const Subject& subject,
                                    const Cancellation& stop);

/// No rows if the server lacks what the query asks about, or hides it from this user.
Result<odbc::Rows> RunIfPossible(odbc::Connection& connection, const std::string& sql,
                                 const Cancellation& stop);

Result<TableList> ReadTableList(odbc::Connection& connection, const Cancellation& stop);

}  // namespace lakefeed::db::sqlserver
