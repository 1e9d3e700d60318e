#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "lakefeed/core/key_codec.h"
#include "lakefeed/history/index/entry.h"
#include "lakefeed/history/plan/plan.h"

namespace lakefeed::history {

/// Rows as they are stored, with what the key index needs to know about each.
struct ShapedRows {
  BatchPtr batch;
  EncodedKeys keys;
  EncodedKeys raw_keys;
  std::vector<uint64_t> versions;
  std::vector<uint64_t> hashes;

  int64_t size() const { return batch->num_rows(); }
  /// Points into this object.
  Entry EntryAt(int64_t row) const {
    if (keys.empty())
      return {.key = {reinterpret_cast<const char*>(&hashes[row]), sizeof(uint64_t)}};
    return {.key = keys[row],
            .version = versions.empty() ? kUnknownVersion : versions[row],
            .hash = hashes.empty() ? 0 : hashes[row],
            .raw_key = raw_keys.empty() ? std::string_view() : raw_keys[row]};
  }
};

/// Turns batches from the source, or from the table, into the plan's columns: trims, converts,
/// masks, and refuses or counts what does not fit. Shape() is thread-safe.
class Shaper {
 public:
  enum class Input : uint8_t {
    kSourceRows,
    kSourceKeys,  ///< Only the key and the version.
    kStoredRows,  ///< Batches of the table, whose columns are found by name.
  };

  /// `plan` must outlive this.
  Shaper(const Plan& plan, Input input);

  Input input() const { return input_; }

  /// What to ask the source for.
  const std::vector<db::ScanColumn>& scan_columns() const { return scan_columns_; }

  Result<ShapedRows> Shape(const db::SourceBatch& input);

  /// Takes the rows of erased keys out of a batch from the source. Returns the numbers of the
  /// others, unless all are left.
  Result<std::optional<std::vector<int64_t>>> DropErased(db::SourceBatch& input) const;

  int64_t misfits() const { return misfits_; }
  int64_t rounded() const { return rounded_; }

 private:
  struct Output {
    const ColumnPlan* plan;
    int input = -1;  ///< The position in a source batch.
  };

  struct Unfit {
    size_t output;
    int64_t row;
    std::string what;
  };

  Result<ArrayPtr> ShapeColumn(size_t output, const db::SourceBatch& input,
                               std::vector<Unfit>& unfit, int64_t& rounded) const;
  Status MarkErased(const ErasedList& list, const db::SourceBatch& input,
                    std::vector<bool>& erased) const;
  Status Judge(const std::vector<Unfit>& unfit, const arrow::RecordBatch& keys);
  Status RefuseNullKeys(const arrow::RecordBatch& keys) const;
  EncodedKeys RawKeys(const arrow::RecordBatch& input) const;
  std::vector<uint64_t> Versions(const arrow::RecordBatch& input) const;

  const Plan& plan_;
  Input input_;
  std::vector<Output> outputs_;
  SchemaPtr schema_;
  std::vector<int> key_;  ///< Positions in `outputs_`, as are the next.
  std::vector<int> content_;
  std::vector<db::ScanColumn> scan_columns_;
  std::optional<int> version_input_;
  std::atomic<int64_t> misfits_ = 0;
  std::atomic<int64_t> rounded_ = 0;
};

}  // namespace lakefeed::history
