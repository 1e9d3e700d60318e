#pragma once

#include <memory>
#include <string>

#include "lakefeed/history/index/key_index.h"
#include "lakefeed/history/load/crew.h"

namespace lakefeed::history {

/// Works in this process. `index` gives way to that of an interrupted load, if one can be resumed.
Result<std::unique_ptr<Crew>> MakeLocalCrew(const Session& session, KeyIndex index,
                                            const std::string& id, int64_t clock_micros);

}  // namespace lakefeed::history
