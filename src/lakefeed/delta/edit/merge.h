#pragma once

#include <string>
#include <utility>
#include <vector>

#include "lakefeed/core/row_spool.h"
#include "lakefeed/delta/edit/clauses.h"

namespace lakefeed::delta {

struct MergeSpec {
  std::vector<std::pair<std::string, std::string>>
      on;                 ///< Columns of target and source that must be equal.
  std::string condition;  ///< SQL over both sides that a match must also meet.
  std::vector<Clause> matched;
  std::vector<Clause> not_matched;
  std::vector<Clause> not_matched_by_source;
  bool unique_source = false;  ///< Refuse a NULL key, and a repeated one even if it is new.
};

/// Reads all of `data` into scratch space, in Delta's types, so that a merge can be tried again.
Result<std::shared_ptr<RowSpool>> SpoolInput(const ReaderPtr& data, const Budget& budget,
                                             Context& context);

/// Joins `source` with the editor's table and carries out the clauses. A source that does not fit
/// in memory is joined in shares, each of which reads the key columns of the files it can match.
Status MergeInto(RowEditor& editor, const RowSpool& source, const MergeSpec& spec);

}  // namespace lakefeed::delta
