#pragma once

#include <cstdint>
#include <string>

#include "lakefeed/delta/changes/netter.h"
#include "lakefeed/delta/edit/row_editor.h"

namespace lakefeed::delta {

/// The retractions that found no row.
struct Unmatched {
  int64_t count = 0;
  std::string first_row;  ///< For a message.
};

/// Removes one row of the editor's table for each retraction in `changes`. If one matches nothing
/// and `all_must_match`, no file is edited.
Result<Unmatched> Retract(const Netter& changes, RowEditor& editor, bool all_must_match);

}  // namespace lakefeed::delta
