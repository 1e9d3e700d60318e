#pragma once

#include <string>

#include "lakefeed/db/odbc/connection.h"
#include "lakefeed/db/source.h"
#include "lakefeed/db/tables.h"

namespace lakefeed::db::odbc {

struct Description {
  Relation relation;
  std::string from;
  Names names;        ///< Quoted and qualified.
  Names expressions;  ///< What to select for each column.
};

Result<Description> DescribeSubject(Connection& connection, const Selector& selector,
                                    const Cancellation& stop);

Result<TableList> ReadTableList(Connection& connection, const Cancellation& stop);

}  // namespace lakefeed::db::odbc
