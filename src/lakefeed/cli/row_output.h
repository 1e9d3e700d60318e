#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "lakefeed/cli/command.h"
#include "lakefeed/core/batch.h"

namespace lakefeed::cli {

/// Where a command's rows go: to standard output, or to the file that `--output` names.
class RowOutput {
 public:
  static Flags OwnFlags();

  /// Takes those flags. Call it while the arguments still have the storage options.
  static Result<RowOutput> From(Invocation& call);

  bool is_file() const { return !path_.empty(); }

  /// For a file, it prints a summary, whose JSON also has `facts`. `target` is the table's
  /// location.
  Status Write(arrow::RecordBatchReader& rows, const std::string& target,
               std::optional<int64_t> limit, Invocation& call, const Json& facts = {}) const;

  /// Whether rows are printed as an aligned table, which needs all of them first.
  bool is_table() const;

 private:
  std::string path_;
  std::string format_name_;
  StringMap storage_options_;
};

}  // namespace lakefeed::cli
