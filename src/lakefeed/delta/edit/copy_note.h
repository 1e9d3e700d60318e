#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "lakefeed/core/row_set.h"
#include "lakefeed/delta/log/actions.h"

namespace lakefeed::delta {

/// Which rows of a commit were only copied. With it, the net changes of a rewrite cost as little to
/// read as those of a deletion vector. It is kept in `commitInfo`, which other readers ignore.
struct CopyNote {
  /// For each rewritten file, the rows that were left behind, as an inline deletion vector.
  std::map<std::string, DeletionVector> left_behind;
  /// The new files that hold all the others, and nothing else.
  std::set<std::string> copies;

  /// Empty unless the commit has a note that agrees with its actions.
  static std::optional<CopyNote> Of(const Actions& commit);
};

/// Gathers a note while rows are copied. Thread-safe.
class CopyRecorder {
 public:
  void NoteRewritten(const DataFile& file, const RowSet& left_behind);
  void NoteCopy(const DataFile& file);

  /// Adds the note to a `commitInfo`, unless it would save too little or make the log too long.
  void AddTo(Json& commit_info) const;

 private:
  std::mutex mutex_;
  CopyNote note_;
  int64_t note_bytes_ = 0;
  int64_t copied_rows_ = 0;
};

}  // namespace lakefeed::delta
