#pragma once

#include "lakefeed/history/index/key_index.h"
#include "lakefeed/history/load/session.h"

namespace lakefeed::history {

/// The key index of the session's table, in the plan's types. The saved one is used if it can be
/// and `use_saved` allows it; otherwise the table's current rows are hashed. Where the load starts
/// afresh, only its facts are filled in.
Result<KeyIndex> ObtainKeyIndex(const Session& session, bool use_saved);

}  // namespace lakefeed::history
