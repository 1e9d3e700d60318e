#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lakefeed/db/postgres/snapshot.h"
#include "lakefeed/db/postgres/types.h"
#include "lakefeed/db/source.h"
#include "lakefeed/db/tables.h"

namespace lakefeed::db::postgres {

/// A table or query as the snapshot sees it.
struct Description {
  Relation relation;
  std::vector<PgType> types;  ///< One for each column.
  std::string oid;
  /// The table and all that inherit from it or partition it. Empty unless they are all local.
  Names member_oids;
  int64_t longest_member_pages = 0;
  int64_t total_bytes = 0;
  bool old_types = false;  ///< As in Selector.
};

Result<Description> DescribeSubject(Connection& connection, const Selector& selector,
                                    const Subject& subject, const Snapshot& snapshot,
                                    const Cancellation& stop);

/// An array's text form, to bind as a parameter.
std::string ArrayText(const Names& elements);

Result<TableList> ReadTableList(Connection& connection, const Cancellation& stop);

}  // namespace lakefeed::db::postgres
