#pragma once

#include <vector>

#include "lakefeed/delta/write/data_writer.h"

namespace lakefeed::delta {

/// Small files that are worth merging now, or none. Files are merged only with others of about
/// their size, so each row is rewritten a few times in its life, however often loads run.
std::vector<DataFile> ChooseFilesToCompact(const std::vector<DataFile>& files,
                                           int64_t target_file_bytes);

/// Merges what ChooseFilesToCompact picks, in a commit that changes no data.
Result<Table> CompactSmallFiles(const Table& table, const FileOptions& options,
                                const Budget& budget, Context& context);

}  // namespace lakefeed::delta
