#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lakefeed/delta/changes/netter.h"
#include "lakefeed/delta/log/snapshot.h"

namespace lakefeed::delta {

/// How a user's changes divide into the table's columns and the one that says what happened.
class MarkedInput {
 public:
  /// Unless `marker` names that column, it is `_change_type` or `_weight`.
  static Result<MarkedInput> Of(const arrow::Schema& data, const Snapshot& table,
                                const std::optional<std::string>& marker);

  const SchemaPtr& row_schema() const { return row_schema_; }

  /// Adds `data` to `netter`, as rows of `planned`.
  Status AddTo(Netter& netter, const ReaderPtr& data, const Snapshot& planned,
               Context& context) const;

 private:
  int marker_ = 0;
  std::vector<int> row_columns_;
  SchemaPtr row_schema_;
};

}  // namespace lakefeed::delta
