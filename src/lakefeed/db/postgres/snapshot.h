#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "lakefeed/db/postgres/connection.h"
#include "lakefeed/db/postgres/decoder.h"
#include "lakefeed/db/source.h"

namespace lakefeed::db::postgres {

/// What the user's table name or query refers to.
struct Subject {
  std::string from;  ///< For a FROM clause.
  std::string name;  ///< Qualified and quoted as needed; empty for a query.
  char kind = 'q';   ///< pg_class.relkind, or 'q' for a query.
  /// SELECT is granted on the whole of it, which locks and system columns need.
  bool wholly_readable = false;
  bool is_locked_by_another = false;  ///< As Selector::joins_reader says.
};

Result<Subject> FindSubject(Connection& connection, const Selector& selector,
                            const Cancellation& stop);

struct Snapshot {
  Moment moment;
  XidRange xids;
  std::string database;
  /// Differs after a restart, a crash, a failover or a restore, when ids may have been reused.
  std::string incarnation;
  int money_scale = 2;
};

/// The insert position skips a page's header, which a reader that has replayed all does not.
int64_t WithoutPageHeader(int64_t position, int64_t page_bytes);

/// Opens the read-only transaction that a load runs in, with the subject locked against rewrites.
/// Once it has the lock, it takes over the snapshot that `exported()` names, if any. A subject
/// without a FROM clause stands for none.
Result<Snapshot> BeginSnapshot(Connection& connection, const Subject& subject,
                               const std::function<std::string()>& exported,
                               const Cancellation& stop);

/// Fails if a table that the transaction has used was rewritten, replaced or renamed after its
/// snapshot was taken: such a table reads as empty or as another table.
Status CheckTablesMatchSnapshot(Connection& connection, const Cancellation& stop);

/// The same for a column or a partition that was altered, which only a snapshot from before the
/// lock can have missed.
Status CheckDefinitionsMatchSnapshot(Connection& connection, const XidRange& xids,
                                     const Cancellation& stop);

/// From here on, lets bytes of an SQL_ASCII database through, for the decoders to check.
Status AllowRawText(Connection& connection, const Cancellation& stop);

/// What another connection needs to read under the same snapshot.
struct SharedSnapshot {
  StringMap parameters;
  std::string id;
  std::string name;
  std::string oid;
  std::string settings;  ///< SET LOCAL statements.
  std::shared_ptr<Pool> pool;
};

/// Gives up at once if the table cannot be locked, since a session that waits for the first
/// connection's lock would make this one wait for ever.
Result<Borrowed<Connection>> JoinSnapshot(const SharedSnapshot& snapshot, const Cancellation& stop);

}  // namespace lakefeed::db::postgres
