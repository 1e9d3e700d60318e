#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/db/sink.h"
#include "lakefeed/history/load.h"

namespace lakefeed::sync {

struct TableResult {
  std::string name;  ///< The entry's, or the table's if a pattern found it.
  std::string source;
  std::string destination;
  std::string mode;
  int64_t rows_read = 0;
  int64_t rows_written = 0;
  int64_t rows_soft_deleted = 0;
  int64_t batches = 0;
  db::SchemaChanges changes;
  Names expectations_failed;
  /// A number, a string, or {"__syncdb_wm__": "datetime" | "date" | "decimal", "value": text}.
  Json watermark_value;
  bool dry_run = false;
  double duration_seconds = 0;
  int attempts = 0;
  std::optional<int64_t> version;           ///< Of a Delta table.
  std::optional<history::LoadResult> load;  ///< In the history modes.
  Names notices;
  Status failure;  ///< ErrorKind::kCheckFailed if it failed only its expectations.
};

struct JobResult {
  std::vector<TableResult> tables;  ///< In the job's order.
  Names new_tables;                 ///< A pattern matches them, and the destination lacked them.
  Names vanished_tables;            ///< The destination has them, and the source no longer does.
  double seconds = 0;

  bool ok() const;
};

/// A failure becomes `error` and `error_kind`, which are null otherwise.
Json ToJson(const TableResult& result);
Json ToJson(const JobResult& result);

}  // namespace lakefeed::sync
