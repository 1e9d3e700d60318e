#pragma once

#include <string>

#include "lakefeed/files/input.h"

// Files on disk or in an object store.
namespace lakefeed::sync {

struct FilePlace {
  std::string path;
  std::string table;  ///< The location that `storage_options` are for, if not the file's.
  StringMap storage_options;
};

/// The options of files::ParseInputOptions, `types` and `memory`.
Result<files::InputOptions> TakeInputOptions(Arguments& in);

Result<ReaderPtr> OpenRows(const FilePlace& file, files::InputOptions options, Context& context);

/// Returns the number of rows. The file appears whole or not at all.
Result<int64_t> SaveRows(arrow::RecordBatchReader& rows, files::Format format,
                         const FilePlace& file, Context& context);

}  // namespace lakefeed::sync
