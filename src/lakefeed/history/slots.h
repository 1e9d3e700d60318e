#pragma once

#include <string>

#include "lakefeed/core/context.h"
#include "lakefeed/core/json.h"
#include "lakefeed/storage/storage.h"

namespace lakefeed::history {

/// The slot that a target gets when none is named. It follows from the target's location, so that
/// a first load that was killed, or a target that was deleted, leaves no slot behind for good.
std::string OwnSlotName(const storage::Storage& target);

/// Tells targets apart without naming them.
std::string TargetId(const storage::Storage& target);

/// The slot that the target records, or else its own.
Result<std::string> SlotOfTarget(const std::string& target, const StringMap& storage_options);

/// Refuses a name that the server would not take.
Status CheckSlotName(const std::string& name);

/// Removes a slot and its publication from the source, or one table from them. The arguments are
/// `source`, then `target` or `slot`, and perhaps `table`. Gives `slot` and `dropped`.
Result<Json> DropSlot(const Json& arguments, Context& context);

}  // namespace lakefeed::history
