#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/context.h"
#include "lakefeed/delta/log/table.h"

namespace lakefeed::history {

struct ReadOptions {
  /// Only the rows that were live at `as_of_micros`, or else are live now.
  bool current = false;
  std::optional<int64_t> as_of_micros;
  /// Add `__valid_from` and `__valid_to`, and leave out delete markers.
  bool validity = false;
  /// By default all of them; without the system columns if any option above is set.
  Names columns;
  std::string where;  ///< SQL, which may also use columns that are not chosen.
  /// A further condition, as Arrow serializes an expression.
  std::string arrow_filter;
  std::optional<int64_t> limit;
  Budget budget;
};

/// Reads the options as every front end passes them; see ParseLoadOptions.
Result<ReadOptions> ParseReadOptions(const Json& arguments);

/// Rows that have been chosen, and can be streamed any number of times.
struct RowSource {
  SchemaPtr schema;
  std::function<ReaderPtr()> open;
};

/// Reads any Delta table. The first three options need a history table.
Result<RowSource> Read(const delta::Table& table, const ReadOptions& options, Context& context);

}  // namespace lakefeed::history
