#pragma once

#include <optional>
#include <string>

#include "lakefeed/db/sink.h"
#include "lakefeed/db/source.h"
#include "lakefeed/sync/plan/tasks.h"

namespace lakefeed::sync {

/// The rows of one run of a table with an `incremental_column`, and where the next one starts.
class Increment {
 public:
  /// `engine` is the source's, and `filter` the entry's. A mode that replaces all rows starts over
  /// if there is a watermark, which would else fall behind them, and has no increment otherwise.
  static Result<std::optional<Increment>> Find(const Task& task, std::optional<db::Engine> engine,
                                               db::Source& source, const std::string& filter,
                                               db::Sink& sink, Context& context);

  /// `filter`, and the condition that rows are new.
  const std::string& filter() const { return filter_; }
  /// As TableResult::watermark_value has it.
  const Json& value() const { return value_; }
  const Json& earlier_value() const { return earlier_value_; }

  /// For the sink to commit. None if they are kept in a file, or are stored already.
  StringMap ForSink() const;
  /// Call it after the commit.
  Status SaveInFile() const;

 private:
  Result<std::optional<Json>> ReadStored(const std::string& key, db::Sink& sink) const;
  /// It goes on under the first of `keys` that has a value.
  Result<std::optional<Json>> ReadEarlier(const Names& keys, db::Sink& sink, Context& context);

  std::string key_;
  std::string file_;
  std::string filter_;
  Json value_;  ///< Null once rows have been read that all had NULL.
  Json earlier_value_;
  std::optional<Json> stored_;
};

}  // namespace lakefeed::sync
