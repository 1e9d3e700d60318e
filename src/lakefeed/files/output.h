#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <arrow/io/interfaces.h>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/context.h"

namespace lakefeed::files {

enum class Format : uint8_t { kCsv, kJsonLines, kParquet, kWorkbook };

/// From a name such as "csv", or from a path's extension.
Result<Format> FormatOf(std::string_view name_or_path);

/// Returns the number of rows. In CSV, NULL is an empty field and empty text is "".
Result<int64_t> WriteRows(arrow::RecordBatchReader& rows, Format format,
                          const std::shared_ptr<arrow::io::OutputStream>& out, Context& context);

/// Like WriteRows. A regular file is replaced only once all rows are written.
Result<int64_t> WriteFile(arrow::RecordBatchReader& rows, Format format, const std::string& path,
                          Context& context);

}  // namespace lakefeed::files
