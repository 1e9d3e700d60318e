#pragma once

#include "lakefeed/delta/changes/netter.h"

namespace lakefeed::delta {

/// Adds both streams to `netter`, less the stretches that they share. A rewritten file has most of
/// the old one's rows in their old order, and those cancel here without being hashed or kept.
Status AddWithoutCopies(ReaderPtr minus, ReaderPtr plus, const Budget& budget, Context& context,
                        Netter& netter);

}  // namespace lakefeed::delta
