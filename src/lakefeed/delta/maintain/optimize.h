#pragma once

#include <string>

#include "lakefeed/delta/edit/options.h"

namespace lakefeed::delta {

struct OptimizeOptions {
  Names sort_by;
  Names z_order_by;   ///< By default, a clustered table's columns.
  std::string where;  ///< Only files that can have such rows.
  ChangeOptions change;
};

OptimizeOptions ParseOptimizeOptions(Arguments& in);

/// Merges small files and purges deletion vectors, or rewrites all files in order, within each
/// partition. The commit changes no data.
Result<Outcome> Optimize(const Table& table, const OptimizeOptions& options, Context& context);

/// Merges small files only where 32 of about one size have gathered. Each row is thus rewritten a
/// few times in its life, however often this is called.
Result<Outcome> CompactSmallFiles(const Table& table, const FileOptions& files,
                                  const Budget& budget, Context& context);
/// The same for the latest version, and again if another writer gets in its way.
Result<Outcome> Compact(const Table& table, const ChangeOptions& options, Context& context);
bool HasSmallFilesToCompact(const Table& table, const FileOptions& files);

}  // namespace lakefeed::delta
