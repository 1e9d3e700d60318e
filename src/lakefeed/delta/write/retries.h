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
  /// The version that the caller has read; -1 for no table. Rows must not have changed since.
  std::optional<int64_t> base_version;
  int max_retries = 30;
  double backoff_seconds = 0.02;  ///< Before the first retry; it doubles from there.
  double max_backoff_seconds = 1;
  double jitter_seconds = 0.05;

  bool IsAlreadyDone(const Snapshot& snapshot) const;
};

CommitOptions ParseCommitOptions(Arguments& in);

/// A conflict if a commit after `base` changed rows, or is one that `also_counts`.
Status CheckUnchangedSince(const Table& latest, int64_t base,
                           const std::function<bool(const Actions&)>& also_counts = {});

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
