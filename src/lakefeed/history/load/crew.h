#pragma once

#include <algorithm>
#include <cstdint>
#include <string>

#include "lakefeed/delta/write/transaction.h"
#include "lakefeed/history/load.h"
#include "lakefeed/history/load/comparer.h"

namespace lakefeed::history {

/// Does all of one load that touches rows or keys: in this process, or on a cluster. Whoever
/// commits the load decides which of it is needed.
class Crew {
 public:
  /// `id` names the new files, and `clock_micros` is the source's time.
  Crew(const Session& session, const IndexFacts& known, const std::string& id, int64_t clock_micros)
      : known_(known),
        timestamp_micros_(std::max(clock_micros, known.last_timestamp_micros + 1)),
        transaction_(session.table, id) {}
  virtual ~Crew() = default;

  /// What the key index said before the load.
  const IndexFacts& known() const { return known_; }
  int64_t timestamp_micros() const { return timestamp_micros_; }
  delta::Transaction& transaction() { return transaction_; }

  /// Whether it keeps the files of an interrupted first load.
  virtual bool resumes() const { return false; }
  /// Whether another program will append the rows, so that the commit holds none of them.
  virtual bool leaves_append() const { return false; }

  virtual Result<Changes> Detect() = 0;
  /// False if only a full load can bring those changes about.
  virtual Result<bool> CanApply(const Changes& changes) = 0;
  virtual Result<Changes> CopyAllRows() = 0;
  /// Replaces every file by one in the plan's types, and adds to the counts of altered values.
  virtual Status RewriteHistory(LoadResult& result) = 0;
  /// Puts the rest of the rows and the markers into the transaction.
  virtual Result<delta::CommitOptions> StageRows(const Changes& changes, bool full,
                                                 bool needs_empty_marker) = 0;

  // After the commit, or where none was needed.
  virtual Status SaveIndex(const delta::Table& table, const IndexFacts& facts,
                           const Changes& changes, bool full) = 0;
  virtual Status Compact(const delta::Table& table) = 0;

 private:
  IndexFacts known_;
  int64_t timestamp_micros_;
  delta::Transaction transaction_;
};

}  // namespace lakefeed::history
