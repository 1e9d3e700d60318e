#pragma once

#include <string>
#include <utility>
#include <vector>

#include "lakefeed/delta/edit/options.h"

namespace lakefeed::delta {

/// Changes to a table's definition. A dot in a column's name leads into a struct, unless a column
/// has that very name.
struct AlterOptions {
  std::vector<std::pair<std::string, TypePtr>> add;
  StringMap rename;
  Names drop;
  std::vector<std::pair<std::string, TypePtr>> widen;
  StringMap set;  ///< Properties, among them `delta.constraints.NAME`.
  Names unset;
  ChangeOptions change;
  std::optional<std::string> description;
  StringMap comments;  ///< By column, after renaming and adding. An empty one is removed.
};

AlterOptions ParseAlterOptions(Arguments& in);

/// Makes all changes in one commit. Renaming and dropping turn column mapping on. Widening rewrites
/// the files, unless the table has `delta.enableTypeWidening`.
Result<Outcome> Alter(const Table& table, const AlterOptions& options, Context& context);

}  // namespace lakefeed::delta
