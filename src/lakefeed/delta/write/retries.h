#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/core/arguments.h"
#include "lakefeed/core/context.h"
#include "lakefeed/delta/log/table.h"

namespace lakefeed::delta {

/// What the caller of any write may ask of its commit.
struct CommitOptions {
  Json metadata;  ///< Members to add to `commitInfo`.
  /// If the table has this application at this version or a later one, nothing is written.
  std::optional<Txn> txn;
  int max_retries = 30;
  double backoff_seconds = 0.02;  ///< Before the first retry; it doubles from there.
  double max_backoff_seconds = 1;
  double jitter_seconds = 0.05;

  bool IsAlreadyDone(const Snapshot& snapshot) const;
};

CommitOptions ParseCommitOptions(Arguments& in);

/// The outcome of a write: the table afterwards, and what was done.
struct Outcome {
  Table table;
  bool committed = false;
  std::map<std::string, int64_t> counts;
  std::vector<DataFile> staged;  ///< Files that were written and left uncommitted on request.
};

Json ToJson(const Outcome& outcome);

/// Runs `attempt` on the latest version of `table` until it ends in anything but a conflict, with
/// growing pauses. It is not run if `options` name a transaction that the table already has.
Result<Outcome> WithRetries(const Table& table, const CommitOptions& options, Context& context,
                            const std::function<Result<Outcome>(const Table&)>& attempt);

}  // namespace lakefeed::delta
