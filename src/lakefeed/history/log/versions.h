#pragma once

#include <cstdint>
#include <vector>

#include "lakefeed/db/change_log.h"
#include "lakefeed/history/index/key_index.h"
#include "lakefeed/history/index/reconcile.h"
#include "lakefeed/history/load/session.h"

// Decides which of a log's changes become rows of the history: for each transaction and key the
// last one, if it leaves the key other than the transaction found it.
namespace lakefeed::history {

/// For Entry::version. No two transactions have the same timestamp.
uint64_t PackChange(int64_t timestamp_micros, db::ChangeKind kind);

struct Truncation {
  int64_t row = 0;  ///< The first that comes after it.
  int64_t timestamp_micros = 0;
};

struct LoggedChanges {
  EntrySetPtr entries;  ///< One for each row, in the log's order.
  int64_t rows = 0;
  std::vector<Truncation> truncations;
  int64_t end_micros = INT64_MAX;  ///< Changes from this time on are ignored.
};

struct Versions {
  /// `updates` has the deleted keys too, and `gone` is empty: a delete has a row of its own.
  Differences differences;
  EntrySetPtr truncated;  ///< Keys that need a marker and have no row, with its time as version.
  int64_t last_timestamp_micros = 0;
  bool inserted_live_key = false;
  bool changed_absent_key = false;
};

/// Costs in proportion to the changes, and reads the whole index only after a truncation. A mirror
/// gets at most one version of each key.
Result<Versions> ChooseVersions(const Session& session, const KeyIndex& index,
                                const LoggedChanges& changes);

}  // namespace lakefeed::history
