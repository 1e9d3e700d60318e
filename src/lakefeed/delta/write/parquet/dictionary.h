#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <arrow/util/decimal.h>

#include "lakefeed/core/budget.h"
#include "lakefeed/core/hash.h"

namespace lakefeed::delta {

/// Numbers the distinct values of a column chunk, up to a limit on their size.
template <typename Value>
class Dictionary {
 public:
  static constexpr uint32_t kFull = UINT32_MAX;

  uint32_t IndexOf(Value value) {
    const size_t mask = slots_.size() - 1;
    size_t at = Hash(value) & mask;
    for (; slots_[at] != kFull; at = (at + 1) & mask) {
      if (values_[slots_[at]] == value) return slots_[at];
    }
    return Add(value, at);
  }

  std::span<const Value> values() const { return values_; }

 private:
  static constexpr bool kIsText = std::is_same_v<Value, std::string_view>;
  static constexpr size_t kMaxBytes = kMiB;
  // Bounds the memory of a wide table, whose every column may have a dictionary.
  static constexpr size_t kMaxValues = 32'768;

  static uint64_t Hash(Value value) {
    if constexpr (kIsText) {
      return HashBytes(value);
    } else if constexpr (std::is_same_v<Value, arrow::Decimal128>) {
      return HashWord(value.low_bits() + HashWord(value.high_bits()));
    } else {
      return HashWord(static_cast<uint64_t>(value));
    }
  }

  uint32_t Add(Value value, size_t slot) {
    if (values_.size() == kMaxValues) return kFull;
    if constexpr (kIsText) {
      if (bytes_ + value.size() > kMaxBytes) return kFull;
      bytes_ += value.size();
      value = texts_.emplace_back(value);
    }
    const auto index = static_cast<uint32_t>(values_.size());
    values_.push_back(value);
    slots_[slot] = index;
    if (4 * values_.size() > slots_.size()) Grow();
    return index;
  }

  void Grow() {
    slots_.assign(2 * slots_.size(), kFull);
    const size_t mask = slots_.size() - 1;
    for (uint32_t index = 0; index < values_.size(); ++index) {
      size_t at = Hash(values_[index]) & mask;
      while (slots_[at] != kFull) at = (at + 1) & mask;
      slots_[at] = index;
    }
  }

  std::vector<uint32_t> slots_ = std::vector<uint32_t>(256, kFull);
  std::vector<Value> values_;
  std::deque<std::string> texts_;  ///< What `values_` points to.
  size_t bytes_ = 0;
};

}  // namespace lakefeed::delta
