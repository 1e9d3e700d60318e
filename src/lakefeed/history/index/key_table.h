#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/history/index/entry.h"

namespace lakefeed::history {

/// A hash table for the keys of one partition. Its memory is reused from one to the next.
class KeyTable {
 public:
  struct Slot {
    uint64_t key_hash = 0;
    uint64_t version = kUnknownVersion;
    uint64_t hash = 0;
    int64_t seen = 0;  ///< For the user of the table.
    size_t key_offset = 0;
    uint32_t key_size = 0;
    bool absent = true;
    bool known = false;  ///< It came from the index, and not from a look-up.
  };

  void Clear(size_t expected_keys) {
    slots_.clear();
    keys_.clear();
    positions_.assign(std::bit_ceil(std::max<size_t>(2 * expected_keys, 16)), 0);
  }

  /// Valid until the next call.
  Slot& FindOrAdd(std::string_view key, uint64_t key_hash) {
    if (2 * slots_.size() >= positions_.size()) Grow();
    const size_t mask = positions_.size() - 1;
    size_t at = key_hash & mask;
    for (; positions_[at] != 0; at = (at + 1) & mask) {
      Slot& slot = slots_[positions_[at] - 1];
      if (slot.key_hash == key_hash && KeyOf(slot) == key) return slot;
    }
    slots_.push_back({.key_hash = key_hash,
                      .key_offset = keys_.size(),
                      .key_size = static_cast<uint32_t>(key.size())});
    keys_.append(key);
    positions_[at] = static_cast<uint32_t>(slots_.size());
    return slots_.back();
  }

  std::span<Slot> slots() { return slots_; }

  std::string_view KeyOf(const Slot& slot) const {
    return {&keys_[slot.key_offset], slot.key_size};
  }

 private:
  void Grow() {
    positions_.assign(2 * positions_.size(), 0);
    const size_t mask = positions_.size() - 1;
    for (size_t i = 0; i < slots_.size(); ++i) {
      size_t at = slots_[i].key_hash & mask;
      while (positions_[at] != 0) at = (at + 1) & mask;
      positions_[at] = static_cast<uint32_t>(i + 1);
    }
  }

  std::vector<Slot> slots_;
  std::vector<uint32_t> positions_;  ///< A slot's number plus one; zero where free.
  std::string keys_;
};

}  // namespace lakefeed::history
