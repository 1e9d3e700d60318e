#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "lakefeed/core/batch.h"

namespace lakefeed::delta {

/// Different rows in memory, each with a count.
class RowCounter {
 public:
  static constexpr int64_t kNone = -1;
  /// What each different row takes beside its values.
  static constexpr int64_t kEntryBytes = 64;

  /// `counts` has a positive number for each row.
  Status Add(const BatchPtr& rows, std::span<const int64_t> counts);

  /// For each row its entry, or kNone. Entries are numbered as they were first added.
  std::vector<int64_t> Find(const arrow::RecordBatch& rows) const;

  /// Lowers an entry's count by at most `wanted`, and says by how much. Thread-safe.
  int64_t Take(int64_t entry, int64_t wanted);

  int64_t size() const { return std::ssize(entries_); }
  int64_t count(int64_t entry) const { return entries_[entry].count; }
  int64_t bytes() const { return row_bytes_ + (kEntryBytes * size()); }

  /// The different rows, in the order of their entries.
  const arrow::RecordBatchVector& batches() const { return batches_; }
  BatchPtr RowOf(int64_t entry) const;

 private:
  struct Entry {
    uint64_t hash;
    int64_t count;
    int32_t batch;
    int32_t row;
  };

  /// The slot that has this row, or else the free one where it belongs.
  size_t SlotOf(const arrow::RecordBatch& rows, int64_t row, uint64_t hash) const;
  void Reserve(int64_t entries);

  arrow::RecordBatchVector batches_;
  std::vector<Entry> entries_;
  std::vector<uint64_t> slots_;  ///< The top half of a row's hash, and its entry plus one.
  int64_t row_bytes_ = 0;
};

}  // namespace lakefeed::delta
