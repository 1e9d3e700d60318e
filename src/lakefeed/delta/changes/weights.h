#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "lakefeed/core/batch.h"

// The columns that say what happened to a row.
namespace lakefeed::delta {

inline const std::string kChangeTypeColumn = "_change_type";
inline const std::string kCommitVersionColumn = "_commit_version";
inline const std::string kCommitTimeColumn = "_commit_timestamp";
inline const std::string kWeightColumn = "_weight";

/// How many times each row is added or, if negative, taken away. `marks` has change types or
/// integers, and errors call it `name`.
Result<std::vector<int64_t>> WeightsOf(const ArrayPtr& marks, const std::string& name);

}  // namespace lakefeed::delta
