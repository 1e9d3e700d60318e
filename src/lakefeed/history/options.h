#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "lakefeed/core/arguments.h"
#include "lakefeed/core/budget.h"
#include "lakefeed/core/json.h"
#include "lakefeed/db/source.h"

namespace lakefeed::delta {
class Table;
}

namespace lakefeed::history {

enum class Mode : uint8_t {
  kHistory,
  kForceFull,
  kAppendInserts,
  kSimpleDelta,
  kSimpleDeltaCheck,
  kOverwrite,
  kMirror,
};

enum class Detect : uint8_t { kAuto, kVersion, kCompare, kLog };

enum class DigestUse : uint8_t { kAuto, kAlways, kNever };

std::string_view ModeName(Mode mode);

/// Whether the mode reads only the rows past a watermark.
bool UsesCursor(Mode mode);

struct DeleteLimit {
  double value = 0;
  bool is_share = false;  ///< Of the live rows, between 0 and 1; else a count.

  bool Allows(int64_t deleted, int64_t live) const;
  std::string ToString() const;
};

/// Changes to a Shape. What is left unset stays as the table records it.
struct ShapeOptions {
  std::optional<std::string> filter;
  std::optional<Names> columns;
  std::optional<Names> exclude;
  StringMap renames;
  StringMap types;  ///< "auto" removes an override.
  std::optional<StringMap> stored_names;
  std::optional<bool> trim;
  std::optional<bool> naive_timestamps_as_utc;
  std::optional<bool> misfits_as_null;
  StringMap masks;           ///< "null" or "hash"; "none" removes a mask.
  bool transformed = false;  ///< It is never taken from the table, which has no copy of the code.
};

struct LogOptions {
  std::string slot;  ///< If empty, the one that the target records, or else its own.
  int64_t commit_bytes = 256 * kMiB;
};

/// What the drop-in for sql2deltalake asks for: its folder at the target, and its habits.
struct DropIn {
  std::string delta_column;        ///< As the source names it. Empty if there is none.
  bool shows_row_version = false;  ///< As in db::Selector.
  bool zoneless_clock = false;     ///< A new table's `__timestamp` has no time zone.
};

/// Where a job takes part in a load. Each may be empty.
struct LoadHooks {
  /// In place of db::OpenSource. `stored` has the table's columns, and is null before the first
  /// load.
  std::function<Result<std::unique_ptr<db::Source>>(const db::Selector&, const SchemaPtr& stored,
                                                    Context&)>
      open_source;
  /// Gets the table as the load would leave it, changed or not. A failure stops the commit.
  std::function<Status(const delta::Table&, const Budget&, Context&)> check;
  /// Gets the size of each batch of whole rows that is read, on any thread.
  std::function<Status(int64_t rows)> on_batch;
};

struct LoadOptions {
  std::string source;
  db::Selector selector;
  std::string target;
  StringMap storage_options;
  std::optional<Names> key;  ///< An empty one loads the table without a key.
  Mode mode = Mode::kHistory;
  Detect detect = Detect::kAuto;
  std::string delta_column;
  ShapeOptions shape;
  bool fail_on_drift = false;
  bool accept_changes = false;
  std::optional<DeleteLimit> max_deletes;
  std::optional<int> workers;
  std::optional<int64_t> memory_bytes;
  bool dry_run = false;
  std::optional<int64_t> max_rows_per_second;
  std::optional<int64_t> target_file_bytes;
  DigestUse range_digests = DigestUse::kAuto;
  LogOptions log;
  bool follow = false;
  int64_t follow_interval_ms = 10'000;
  std::optional<DropIn> drop_in;
  std::string mask_key;
  std::optional<int64_t> batch_rows;
  bool workers_is_limit = false;  ///< `workers` is a share of a budget, and not the user's wish.
  LoadHooks hooks;
  std::optional<bool> by_month;  ///< If unset, as the table is.
  std::string current_table;
};

/// `partition_by`: whether it is by load month.
std::optional<bool> TakePartitioning(Arguments& in);

/// Reads options as every front end passes them: an object with the keyword arguments of
/// `lakefeed.load` in Python. Null stands for "not given".
Result<LoadOptions> ParseLoadOptions(const Json& arguments);

}  // namespace lakefeed::history
