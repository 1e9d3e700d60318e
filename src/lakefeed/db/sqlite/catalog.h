#pragma once

#include <string>

#include "lakefeed/db/source.h"
#include "lakefeed/db/sqlite/database.h"

namespace lakefeed::db::sqlite {

struct Description {
  Relation relation;
  std::string from;       ///< For a FROM clause.
  std::string qualifier;  ///< Goes before a column's name, which could else be taken for a string.
};

Result<Description> DescribeSubject(const Database& database, const std::string& database_name,
                                    const Selector& selector);

}  // namespace lakefeed::db::sqlite
