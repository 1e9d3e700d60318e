#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lakefeed/history/log/omissions.h"

namespace lakefeed::history {

/// A batch of changes, with what is needed to follow its keys.
struct KeyedChanges {
  db::ChangeBatch batch;
  EncodedKeys keys;

  static Result<KeyedChanges> Make(const Plan& plan, const Backlog& backlog, size_t index);

  /// Zero for a truncation.
  int64_t rows() const { return batch.values.rows ? batch.values.rows->num_rows() : 0; }
  std::span<const db::Omission> OmissionsOf(int64_t row) const;
  /// The key of the row that `row` takes its omitted values from.
  std::string_view OriginOf(int64_t row) const;
};

/// For the keys that a stretch of the backlog takes values from, the latest version of the columns
/// in question. The keys are in memory, and the values in scratch space.
class Origins {
 public:
  explicit Origins(const OmissionSources& sources) : sources_(sources) {}

  /// Covers as much of the backlog from `begin` on as memory allows, with the values as they were
  /// before it. Returns where that stretch ends.
  Result<size_t> Prepare(const Backlog& backlog, size_t begin);

  /// Positions in the plan, ascending.
  const std::vector<int>& columns() const { return columns_; }

  /// One row of columns(), in the source's types. Null if it is not known.
  Result<BatchPtr> Get(std::string_view key) const;
  bool Covers(std::string_view key) const { return origins_.contains(std::string(key)); }
  /// `key` must be covered. Null makes it unknown.
  Status Set(std::string_view key, const BatchPtr& values);

 private:
  struct Origin {
    std::optional<int64_t> values;  ///< In `values_`.
    bool changed_earlier = false;   ///< So the table's row is out of date.
    bool seen = false;
    bool needed = false;  ///< Its first change takes values from it.
    /// Set while all its changes are updates that omit at least these of `columns_`.
    uint64_t always_omitted = 0;
    uint32_t last_writer = 0;
    std::string raw_key;
  };

  Origin* Find(std::string_view key);
  Status SetStored(std::string_view key, const arrow::RecordBatch& stored_row);
  Status TakeEarlierChanges();
  Status Survey(const KeyedChanges& changes);
  Status LookUp();

  const OmissionSources& sources_;
  std::vector<int> columns_;
  std::unordered_map<std::string, Origin> origins_;
  std::unique_ptr<RowSpool> values_;
};

}  // namespace lakefeed::history
