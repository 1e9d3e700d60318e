#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include <arrow/io/interfaces.h>

#include "lakefeed/core/arguments.h"
#include "lakefeed/core/batch.h"
#include "lakefeed/core/budget.h"
#include "lakefeed/core/context.h"
#include "lakefeed/files/output.h"

namespace lakefeed::files {

/// Whatever is left empty is detected from the file.
struct InputOptions {
  std::optional<Format> format;
  std::optional<std::string> delimiter;    ///< One character, or "tab".
  std::optional<std::string> encoding;     ///< A name that iconv knows.
  std::optional<std::string> decimal;      ///< "." or ",".
  std::optional<std::string> date_format;  ///< A strptime pattern.
  std::optional<int64_t> skip_rows;        ///< Lines above the header.
  std::optional<bool> header;
  std::optional<std::string> null;  ///< Unquoted text that means NULL.
  std::optional<std::string> sheet;

  /// Columns to read as a given type. Each must be in the file.
  std::map<std::string, TypePtr> types;
  /// The target's columns, or null. Those that the file has, in any letter case, keep their type.
  SchemaPtr table_schema;
  Budget budget;
  /// If set, the file's content. Its path then only names it.
  std::shared_ptr<arrow::io::RandomAccessFile> bytes;
};

/// Leaves `types`, `table_schema`, `budget` and the call to `in.Finish()` to the caller.
InputOptions ParseInputOptions(Arguments& in);

/// Streams the rows of a file; "-" is standard input. Text is read to its end before this returns,
/// to decide the types. `context` must outlive the reader.
Result<ReaderPtr> OpenInput(const std::string& path, const InputOptions& options, Context& context);

}  // namespace lakefeed::files
