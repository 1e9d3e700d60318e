#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace lakefeed {

/// A set of row numbers below a known bound, at one bit each.
class RowSet {
 public:
  explicit RowSet(int64_t bound = 0) : words_((bound + 63) / 64) {}

  /// Safe beside other inserts.
  void Insert(int64_t row) {
    std::atomic_ref(words_[row / 64]).fetch_or(Bit(row), std::memory_order_relaxed);
  }

  bool Contains(int64_t row) const { return (words_[row / 64] & Bit(row)) != 0; }

  /// `other` must have no higher bound.
  void InsertAll(const RowSet& other) {
    for (size_t i = 0; i < other.words_.size(); ++i) words_[i] |= other.words_[i];
  }

  /// Row 0 is the lowest bit of the first word.
  std::span<const uint64_t> words() const { return words_; }

  int64_t Count() const {
    int64_t count = 0;
    for (const uint64_t word : words_) count += std::popcount(word);
    return count;
  }

 private:
  static uint64_t Bit(int64_t row) { return uint64_t{1} << (static_cast<uint64_t>(row) % 64); }

  std::vector<uint64_t> words_;
};

}  // namespace lakefeed
