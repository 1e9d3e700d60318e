#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "lakefeed/core/context.h"
#include "lakefeed/delta/log/table.h"

// Which files hold the changes of a range of versions, found from the log alone.
namespace lakefeed::delta {

/// Versions that share data files. A commit that changes the columns and keeps no file ends one.
/// All its files are read under its last definition, so a row reads the same when it comes and
/// goes.
struct Era {
  Table first;  ///< These have no files.
  Table last;
  std::optional<int64_t> narrowed_in;  ///< The last version that took back the widening of a type.
};

/// What a commit did to one file. The rows that are live in only one of the two have changed.
struct FileChange {
  std::optional<DataFile> before;
  std::optional<DataFile> after;
  bool is_change_data = false;  ///< Then `after` says itself what happened to each row.
  size_t era = 0;
  int64_t version = 0;
  int64_t time_ms = 0;

  const DataFile& file() const;
  bool MayDelete() const { return before && (!after || after->deletion_vector); }
  bool MayInsert() const { return after && (!before || before->deletion_vector); }
};

struct ChangePlan {
  std::vector<Era> eras;
  std::vector<FileChange> changes;  ///< By version.
};

/// The versions from `start` to that of `end`. `before`, if known, is the one before `start`.
/// A plan `for_netting` leaves out rows that the log shows would cancel.
Result<ChangePlan> PlanChanges(const Table& end, int64_t start, std::optional<Table> before,
                               bool for_netting, Context& context);

/// Every row of `table` as an insert.
Result<ChangePlan> PlanSnapshot(const Table& table);

/// `why` says what is missing.
Status ChangesAreGone(const Table& table, int64_t version, std::string_view why);
Status TableWasMadeAnew(const Table& table, std::string_view sign);

}  // namespace lakefeed::delta
