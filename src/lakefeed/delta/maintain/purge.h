#pragma once

#include <cstdint>

#include "lakefeed/delta/write/transaction.h"

namespace lakefeed::delta {

/// Deletes a table's past: every file and every log entry that its newest version does not need.
///
/// The files are listed before a commit that changes the table's metadata. A writer that had made
/// one of them then loses to that commit, so none is deleted that is still to be committed.
class Purge {
 public:
  static Result<Purge> Begin(const Table& table);

  /// Stages the change of metadata.
  static Status Announce(Transaction& transaction);

  /// Takes the version that was committed. Returns how many files went, those of the log aside.
  Result<int64_t> Finish(const Table& committed, Context& context) const;

  /// Does all of that with a commit of its own.
  static Result<int64_t> Run(const Table& table, Context& context);

 private:
  Status CutLog(const Table& table, Context& context) const;

  Names files_;
  Names log_files_;
};

}  // namespace lakefeed::delta
