#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/db/sink.h"
#include "lakefeed/db/source.h"
#include "lakefeed/history/format/masks.h"
#include "lakefeed/sync/job.h"

namespace lakefeed::sync {

/// What `map` has for a column, under its own name or its new one.
std::string OptionFor(const StringMap& map, const std::string& column, const TableSpec& spec);

/// The source's columns that an entry copies, in the order they are written.
Result<std::vector<int>> SelectColumns(const db::Relation& relation, const TableSpec& spec,
                                       Context& context);

/// Turns batches from the source into the destination's columns: trimmed, converted, masked and
/// renamed. Apply is thread-safe.
class Projection {
 public:
  /// `scanned` is what the source is asked for.
  static Result<std::unique_ptr<Projection>> Make(const db::Relation& relation,
                                                  const std::vector<db::ScanColumn>& scanned,
                                                  const TableSpec& spec);

  const std::vector<db::SinkColumn>& columns() const { return columns_; }

  /// Whether values that differ in the source still differ afterwards.
  bool KeepsApart(size_t column) const;

  /// Adds a column that has this time in every row, or NULL.
  void AddTime(const std::string& name, std::optional<int64_t> micros);

  Result<BatchPtr> Apply(const db::SourceBatch& input);

  /// Tells of the values that were changed as the entry allows.
  void Report(Context& context) const;

 private:
  struct Step {
    db::Column source;
    TypePtr type;  ///< Before the mask.
    bool trim = false;
    bool converts = false;
    std::optional<history::Mask> mask;
  };

  Status Plan(const db::Column& column, const TypePtr& read_as, const TableSpec& spec);
  Result<ArrayPtr> Shape(const Step& step, ArrayPtr values);

  std::vector<Step> steps_;
  std::vector<std::shared_ptr<arrow::Scalar>> times_;
  std::vector<db::SinkColumn> columns_;
  std::string mask_key_;
  bool misfits_as_null_ = false;
  std::atomic<int64_t> misfits_ = 0;
  std::atomic<int64_t> rounded_ = 0;
};

}  // namespace lakefeed::sync
