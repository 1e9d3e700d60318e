#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/files/text_stream.h"

namespace lakefeed::files {

struct CsvField {
  std::string text;
  bool quoted = false;
};

struct CsvRecord {
  std::vector<CsvField> fields;
  int64_t line = 0;
  bool terminated = false;  ///< By a line break, not by the end of the file.

  /// The number of fields up to the last that is not blank.
  size_t Extent() const;
};

struct CsvDialect {
  char delimiter = ',';
  bool spaced = false;  ///< A space follows each delimiter and is no part of the value.
};

/// Splits text into records. Arrow's parser is not used because it turns `"a"b` into `ab`, wants
/// to know the width beforehand, and counts rows where our messages need lines.
class CsvRecords {
 public:
  static Result<CsvRecords> Open(const TextFile& text, CsvDialect dialect, int64_t skip_lines);

  /// False at the end of the file. Reuses the memory of `record`.
  Result<bool> Next(CsvRecord& record);

 private:
  // These give where they stopped, or nothing if they need more text.
  Result<std::optional<size_t>> ScanRecord(CsvRecord& record) const;
  Result<std::optional<size_t>> ScanQuoted(size_t quote, CsvField& field) const;
  size_t FieldEnd(size_t at) const;

  std::unique_ptr<TextStream> text_;
  CsvDialect dialect_;
};

}  // namespace lakefeed::files
