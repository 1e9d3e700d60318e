#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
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
    uint64_t key = 0;  ///< Its bytes if they fit, else where they are.
    uint32_t key_size = 0;
    bool absent = true;
    bool known = false;  ///< It came from the index, and not from a look-up.
  };

  void Clear(size_t expected_keys) {
    slots_.clear();
    keys_.clear();
    next_ = 0;
    positions_.assign(std::bit_ceil(std::max<size_t>(2 * expected_keys, 16)), 0);
  }

  /// Valid until the next call.
  Slot& FindOrAdd(std::string_view key, uint64_t key_hash) {
    const bool fits = key.size() <= sizeof(uint64_t);
    const uint64_t word = fits ? AsWord(key) : keys_.size();
    const auto has_it = [&](const Slot& slot) {
      return slot.key_hash == key_hash && slot.key_size == key.size() &&
             (fits ? slot.key == word : KeyOf(slot) == key);
    };
    // A table lists its keys in much the same order each time.
    if (next_ < slots_.size() && has_it(slots_[next_])) return slots_[next_++];
    if (2 * slots_.size() >= positions_.size()) Grow();
    const size_t mask = positions_.size() - 1;
    size_t at = key_hash & mask;
    for (; positions_[at] != 0; at = (at + 1) & mask) {
      if (((positions_[at] ^ static_cast<uint32_t>(key_hash)) & ~mask) != 0) continue;
      next_ = positions_[at] & mask;
      if (has_it(slots_[next_ - 1])) return slots_[next_ - 1];
    }
    Slot& slot = slots_.emplace_back();
    slot.key_hash = key_hash;
    slot.key = word;
    slot.key_size = static_cast<uint32_t>(key.size());
    if (!fits) keys_.append(key);
    next_ = slots_.size();
    positions_[at] = static_cast<uint32_t>(next_ | (key_hash & ~mask));
    return slot;
  }

  /// Starts to fetch the memory that FindOrAdd will need.
  void Expect(uint64_t key_hash) const {
    __builtin_prefetch(&positions_[key_hash & (positions_.size() - 1)]);
  }

  std::span<Slot> slots() { return slots_; }

  std::string_view KeyOf(const Slot& slot) const {
    const bool fits = slot.key_size <= sizeof(uint64_t);
    return {fits ? reinterpret_cast<const char*>(&slot.key) : &keys_[slot.key], slot.key_size};
  }

 private:
  static uint64_t AsWord(std::string_view bytes) {
    static_assert(std::endian::native == std::endian::little);
    uint64_t word = 0;
    if (bytes.size() < sizeof(uint32_t)) {
      for (size_t i = bytes.size(); i > 0; --i)
        word = (word << 8U) | static_cast<uint8_t>(bytes[i - 1]);
      return word;
    }
    const size_t tail_at = bytes.size() - sizeof(uint32_t);
    uint32_t tail = 0;
    std::memcpy(&word, bytes.begin(), sizeof(uint32_t));
    std::memcpy(&tail, &bytes[tail_at], sizeof(tail));
    return word | (uint64_t{tail} << (8 * tail_at));
  }

  void Grow() {
    positions_.assign(2 * positions_.size(), 0);
    const size_t mask = positions_.size() - 1;
    for (size_t i = 0; i < slots_.size(); ++i) {
      size_t at = slots_[i].key_hash & mask;
      while (positions_[at] != 0) at = (at + 1) & mask;
      positions_[at] = static_cast<uint32_t>((i + 1) | (slots_[i].key_hash & ~mask));
    }
  }

  std::vector<Slot> slots_;
  /// Zero where free. Else a slot's number plus one, below some bits of its key's hash, which spare
  /// a look at most other keys' slots.
  std::vector<uint32_t> positions_;
  std::string keys_;
  size_t next_ = 0;  ///< The slot after the last one found.
};

}  // namespace lakefeed::history
