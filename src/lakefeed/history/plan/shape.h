#pragma once

#include <string>

#include "lakefeed/history/format/history_table.h"
#include "lakefeed/history/format/masks.h"
#include "lakefeed/history/options.h"

namespace lakefeed::history {

/// The stored name of a source column under `shape`.
std::string TargetName(const Shape& shape, const std::string& source_name);

/// The type that --type or a migration asks for. Empty if neither does.
std::string ChosenType(const Shape& shape, const std::string& source_name);

bool IsSelected(const Shape& shape, const std::string& source_name);

/// The mask of the column that is stored under that name.
std::optional<Mask> StoredMask(const Shape& shape, const std::string& stored_name);

/// The source column that a user means by `name`, which may also be its stored name.
Result<int> FindSourceColumn(const db::Relation& relation, const Shape& shape,
                             const std::string& name, std::string_view flag);

/// The shape that `stored` records, changed as `options` ask. Without `accept_changes`, a change
/// to anything already stored is refused, as is another source. `stored` may be null.
Result<Shape> ResolveShape(const LoadOptions& options, const db::Relation& relation,
                           const HistoryTable* stored);

}  // namespace lakefeed::history
