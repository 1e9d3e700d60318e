#pragma once

#include <string>

#include "lakefeed/db/source.h"
#include "lakefeed/db/sqlite/database.h"
#include "lakefeed/db/tables.h"

namespace lakefeed::db::sqlite {

struct Description {
  Relation relation;
  std::string from;       ///< For a FROM clause.
  std::string qualifier;  ///< Goes before a column's name, which could else be taken for a string.
};

Result<Description> DescribeSubject(const Database& database, const std::string& database_name,
                                    const Selector& selector);

Result<TableList> ReadTableList(const Database& database);

}  // namespace lakefeed::db::sqlite
