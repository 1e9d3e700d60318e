#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "lakefeed/delta/changes/reader.h"

// The changes of any Delta table, in the columns of Spark's change feed.
namespace lakefeed::delta {

struct FeedOptions {
  bool from_snapshot = false;  ///< Begin with all rows of the last version, as inserts.
  int64_t start = 0;
  std::optional<int64_t> start_micros;  ///< In place of `start`: the first commit at or after it.
  std::optional<int64_t> end;
  std::optional<std::string> table_id;  ///< What the table's id must still be.
  bool net = false;
  Selection selection;
  bool follow = false;
  bool each_version = false;
  int64_t interval_ms = 10'000;
  Budget budget;
};

/// Reads the options as every front end passes them.
Result<FeedOptions> ParseFeedOptions(const Json& arguments);

/// The changes of the versions from `start` to `end`, which can be streamed any number of times.
struct Changes {
  int64_t start = 0;
  int64_t end = 0;
  std::string table_id;
  bool empty = false;  ///< Whether the log alone shows that there are none.
  SchemaPtr schema;
  std::function<ReaderPtr()> open;
};

/// Without an `end` in the options, up to the version of `table`.
Result<Changes> ReadChanges(const Table& table, const FeedOptions& options, Context& context);

/// Goes through a table's versions in steps: all that are new at once, or one at a time.
class ChangeCursor {
 public:
  ChangeCursor(Table table, FeedOptions options)
      : latest_(std::move(table)), options_(std::move(options)) {}

  /// The next step that may have changes, or none at the end. When following, it waits for one, and
  /// outlasts a store that is out of reach. It calls `waiting`, if given, before each pause.
  Result<std::optional<Changes>> Next(Context& context, const std::function<void()>& waiting = {});

 private:
  Status Refresh();
  Result<Table> Reach(int64_t version) const;
  Result<std::optional<Changes>> Step(Context& context);
  bool IsDone() const;

  Table latest_;
  FeedOptions options_;
  std::optional<int64_t> next_;  ///< The first version not yet given; empty before the start.
  std::optional<Table> before_;  ///< The version before that, once a step has ended there.
  std::optional<int64_t> before_written_ms_;  ///< The time of its commit's file, in a replay.
};

}  // namespace lakefeed::delta
