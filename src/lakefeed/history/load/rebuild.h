#pragma once

#include "lakefeed/history/index/key_index.h"
#include "lakefeed/history/load/session.h"
#include "lakefeed/history/views/current.h"

namespace lakefeed::history {

/// An entry for each of the rows, whose columns are `stored_fields`, in the plan's types.
Result<EntrySetPtr> HashCurrentRows(const Session& session, const SchemaPtr& stored_fields,
                                    const CurrentRows& current);

enum class IndexNeed : uint8_t { kNone, kFacts, kRebuilt, kSavedOrRebuilt };

IndexNeed IndexNeedOf(const Session& session, bool use_saved);

constexpr const char* kRebuiltNotice = "the key index was missing or out of date, and was rebuilt";

/// The key index of the session's table, in the plan's types. The saved one is used if it can be
/// and `use_saved` allows it; otherwise the table's current rows are hashed. Where the load starts
/// afresh, only its facts are filled in.
Result<KeyIndex> ObtainKeyIndex(const Session& session, bool use_saved);

}  // namespace lakefeed::history
