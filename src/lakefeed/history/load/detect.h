#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "lakefeed/core/row_spool.h"
#include "lakefeed/history/index/key_index.h"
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

/// Whether the index's versions and watermark still say something about this source.
bool TrustsVersions(const Session& session, const KeyIndex& index);

/// Finds the changes in the cheapest way that the mode allows and the index can be trusted for.
Result<Changes> DetectChanges(const Session& session, const KeyIndex& index);

/// Finds what a part of a copy lacks or has wrong, and gives a whole new index.
Result<Changes> CompleteCopy(const Session& session, const KeyIndex& copied);

/// Reads every row, passes it to `write(worker, batch)`, and gives a whole new index.
Result<Changes> CopyAllRows(const Session& session, const KeyIndex& index,
                            const std::function<Status(int, const BatchPtr&)>& write);

}  // namespace lakefeed::history
