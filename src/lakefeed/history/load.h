#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lakefeed/history/options.h"

namespace lakefeed::history {

enum class LoadKind : uint8_t { kNone, kIncremental, kFull };

std::string_view LoadKindName(LoadKind kind);

struct LoadResult {
  LoadKind kind = LoadKind::kNone;
  std::string source;
  std::string method;  ///< "full", "resumed", "version", "digest", "compare", "cursor" or "log".
  /// The load's commit, or else the version that it found. Empty after a dry run of a first load.
  std::optional<int64_t> version;
  std::optional<int64_t> timestamp_micros;  ///< The `__timestamp` of the new rows, if any.
  int64_t inserted = 0;                     ///< Every row, in a full load.
  int64_t updated = 0;
  int64_t deleted = 0;
  int64_t rows = 0;     ///< Live afterwards.
  int64_t misfits = 0;  ///< Values that were read as NULL under `--on-misfit null`.
  int64_t rounded = 0;  ///< Values that an explicit floating-point `--type` changed.
  Names schema_changes;
  bool created = false;  ///< There was no table before.
  Names columns_added;   ///< This and the next are among the schema changes, by stored name.
  Names columns_dropped;
  bool dry_run = false;
  double seconds = 0;
  Names notices;
};

Json ToJson(const LoadResult& result);

/// Adds a later load of the same table to `total`.
void AddUp(LoadResult& total, const LoadResult& later);

/// Gives a result its notices and its duration.
void Conclude(LoadResult& result, std::chrono::steady_clock::time_point started, Context& context);

/// Brings the target up to date with the source in one commit, or makes none. From a log, it may
/// take several. It returns then, whatever `options.follow` says.
Result<LoadResult> Load(const LoadOptions& options, Context& context);

}  // namespace lakefeed::history
