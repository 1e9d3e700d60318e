#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/db/sink.h"
#include "lakefeed/history/options.h"

namespace lakefeed::sync {

/// The modes that copy rows into a plain table, in a database or on Delta.
enum class CopyMode : uint8_t {
  kAppend,
  kInsertOnly,
  kUpsert,
  kSnapshot,
  kSoftDelete,
  kAppendStaging,
  kFullRefresh,
};

inline constexpr std::array<std::string_view, 7> kCopyModeNames = {
    "append", "insert_only", "upsert", "snapshot", "soft_delete", "append_staging", "full_refresh"};

/// A database, or a folder of Delta tables.
struct Endpoint {
  std::string locator;
  std::optional<db::Engine> engine;  ///< Empty for Delta.
  StringMap storage_options;
  std::string default_schema;  ///< For names that have none. If empty, the database's own.
};

struct SortKey {
  std::string column;
  bool descending = false;
};

struct Incremental {
  std::string column;      ///< Empty if all rows are read each time.
  bool inclusive = false;  ///< Rows at the watermark are read again.
  std::string key;         ///< If empty, `<source>-><destination>:<column>`.
  std::string store;       ///< A JSON file. If empty, the watermark lands with the rows.
};

/// What is done to a Delta table after it has been synced, each at most once in its interval.
struct Upkeep {
  std::optional<int64_t> prune_every_ms;
  int64_t prune_age_ms = 0;
  std::optional<int64_t> optimize_every_ms;
  Names sort_by;
  Names z_order_by;
  std::optional<int64_t> vacuum_every_ms;
  std::optional<int64_t> vacuum_retain_ms;
};

/// Where a history's current table goes.
struct CurrentPlace {
  enum class Kind : uint8_t { kNone, kBeside, kAt, kUnder };

  Kind kind = Kind::kNone;
  std::string location;  ///< For the last two: of the table, or of a folder of tables.
};

/// Gives any rows for some rows. It may be called from several threads.
using Transform = std::function<Result<BatchPtr>(const BatchPtr&)>;

/// One entry of a job: a table, a query, or all tables that a pattern matches.
struct TableSpec {
  std::string name;
  std::string source;  ///< "table" or "schema.table", with `*` and `?` as wildcards. Or else:
  std::string query;
  std::string destination;  ///< If empty, the source's name. For a pattern, "schema.*".
  Names exclude;            ///< Patterns of tables.
  std::string table_prefix;
  std::string table_suffix;

  std::optional<CopyMode> copy_mode;  ///< If empty, `load.mode` applies.
  /// Its key, shape, mask key and limit on deletes apply in every mode; `shape.filter` is bound.
  /// The job sets what it says about the source, the target, the budget and the hooks.
  history::LoadOptions load;
  StringMap type_overrides;  ///< By the destination's column, in SQL.
  std::vector<SortKey> order_by;
  std::optional<int64_t> batch_rows;
  std::optional<double> batch_share;  ///< Of the source's rows, between 0 and 1.
  Incremental incremental;
  db::Expectations expect;
  bool drop_extra_columns = false;
  std::optional<int64_t> timeout_ms;
  CurrentPlace current;
  Upkeep upkeep;

  // Names of a program's functions, for Functions to find.
  std::string transform;
  bool transform_takes_arrow = false;
  std::string on_batch;
};

struct Job {
  Endpoint source;
  Endpoint target;
  std::vector<TableSpec> tables;

  std::optional<int> connections;  ///< To the source, and at most as many to the destination.
  std::optional<int> max_workers;  ///< Tables at once.
  std::optional<int64_t> memory_bytes;
  int retry_count = 2;
  int64_t retry_delay_ms = 1000;
  int64_t snapshot_age_ms = 600'000;
  std::string slot;  ///< For tables with `detect: log`. If empty, one named after the target.
  std::optional<int64_t> max_retained_wal_bytes;
  bool dry_run = false;
  Names select;  ///< Patterns of entries' names and of tables. If empty, all run.
  std::string name = "default";
  std::string runs;           ///< The location of the table of runs. Empty if there is none.
  bool retry_failed = false;  ///< Only the tables whose last attempt failed are run.
};

/// A program's functions. The Python package provides them.
struct Functions {
  std::function<Result<Transform>(const std::string& name, bool takes_arrow)> transform;
  /// The function gets a TableResult so far, as JSON.
  std::function<Result<std::function<Status(const Json&)>>(const std::string& name)> on_batch;
};

}  // namespace lakefeed::sync
