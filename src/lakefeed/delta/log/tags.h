#pragma once

#include <string>

namespace lakefeed::delta {

/// On a file in which a float column has bounds only if it has no NaN. Other writers' bounds may
/// skip NaN, which sorts above every number.
inline const std::string kBoundsCoverNanTag = "lakefeed.boundsCoverNaN";

}  // namespace lakefeed::delta
