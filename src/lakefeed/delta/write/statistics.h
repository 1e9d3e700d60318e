#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <parquet/metadata.h>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/text.h"

namespace lakefeed::delta {

/// Which columns get statistics in the log.
struct StatsColumns {
  int leading = 32;  ///< The first so many leaf columns; all if negative.
  Names named;       ///< And these top-level ones.
  Names excluded;
};

/// Builds the `stats` of one data file. A bound that cannot be proved is left out.
class StatsCollector {
 public:
  StatsCollector(const arrow::Schema& schema, const StatsColumns& columns);

  /// Counts NULLs and bounds floats, whose Parquet statistics would hide NaN.
  Status Add(const arrow::RecordBatch& batch);

  /// Takes the other bounds from the footer of the finished file.
  std::string Finish(const parquet::FileMetaData& footer) const;

 private:
  struct Column {
    std::string name;
    TypePtr type;
    std::vector<Column> children;  ///< Of a struct.
    int parquet_index = 0;
    bool indexed = false;
    int64_t nulls = 0;
    double min = std::numeric_limits<double>::infinity();
    double max = -std::numeric_limits<double>::infinity();
    bool has_nan = false;
  };
  struct Members;

  static std::vector<Column> Plan(const arrow::FieldVector& fields, const StatsColumns& wanted,
                                  bool all, int& leaves, int& parquet_index);
  static Status Add(Column& column, const arrow::Array& values);
  static Members Describe(const std::vector<Column>& columns, const parquet::FileMetaData& footer);

  std::vector<Column> columns_;
};

/// A short string that sorts at or after `text` by bytes, if there is one.
std::optional<std::string> ShortUpperBound(std::string_view text);

}  // namespace lakefeed::delta
