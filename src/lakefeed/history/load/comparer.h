#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "lakefeed/core/row_spool.h"
#include "lakefeed/history/index/manifest.h"
#include "lakefeed/history/index/reconcile.h"
#include "lakefeed/history/load/session.h"

namespace lakefeed::history {

/// How the source differs from the table's current rows.
struct Changes {
  std::string_view method;  ///< As in LoadResult.
  Differences differences;
  /// Holds `differences.changed_rows`. Null after a full copy, and where only one can follow.
  std::shared_ptr<RowSpool> spool;
  int64_t rows_read = 0;
  int64_t misfits = 0;
  int64_t rounded = 0;
  std::string range_digests;  ///< For the index's facts.

  bool any() const;
};

/// The ways to compare a source with the key index, wherever the work is done.
class Comparer {
 public:
  virtual ~Comparer() = default;

  /// Finds every change, in the cheapest way that can be trusted.
  virtual Result<Changes> CompareExactly() = 0;
  virtual Result<Changes> CompareAllRows(Unread unread) = 0;
  virtual Result<Changes> CompareFrom(const db::Cursor& cursor) = 0;
  /// How many rows are new, if only the columns of that plan are read.
  virtual Result<int64_t> CountNewRows(const Plan& columns_of) = 0;
};

/// For a read without a snapshot that cannot be trusted. The load starts again.
Status RowsMoved();

/// Whether the database itself gives the column a new value at every update.
bool IsRowVersion(const Session& session, const TrackedColumn& tracked);

/// Whether the index's versions and watermark still say something about this source.
bool TrustsVersions(const Session& session, const IndexFacts& index);

/// Finds the changes in the way that the mode asks for. They are those of the last comparison.
Result<Changes> DetectChanges(const Session& session, const IndexFacts& index, Comparer& comparer);

}  // namespace lakefeed::history
