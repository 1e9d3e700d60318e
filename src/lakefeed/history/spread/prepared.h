#pragma once

#include <string>

#include "lakefeed/history/spread/spread_crew.h"

// A load whose rows another program appends. They wait as uncommitted files, which a note lists
// along with the key index that holds once they have landed. A ticket stands for one such load.
namespace lakefeed::history {

/// `table` is the version to append to. Gives the ticket.
Result<Json> NotePrepared(const delta::Table& table, const Names& key, int64_t timestamp_micros,
                          const Handover& handover);

/// Finishes the last prepared load if its rows have landed, and else gives it up.
Status SettlePrepared(const delta::Table& latest);

/// `arguments` has the `target`, its `storage_options` and a `ticket`. The `state` in the result is
/// "waiting" until the append, then "landed", or "stale" once another load has overtaken this one.
/// While waiting, the result also has the rows in `parts`, as delta::ShipInParts gives them.
Result<Json> InspectPrepared(const Json& arguments);

/// The same, and it saves the key index and removes the files, unless they are still waiting.
Result<Json> FinishPrepared(const Json& arguments);

}  // namespace lakefeed::history
