#include "lakefeed/delta/changes/row_counter.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "lakefeed/delta/changes/row_identity.h"

namespace lakefeed::delta {
namespace {

constexpr uint64_t kEntryBits = 0xFFFFFFFF;

int64_t EntryIn(uint64_t slot) { return static_cast<int64_t>(slot & kEntryBits) - 1; }

uint64_t SlotFor(uint64_t hash, int64_t entry) {
  return (hash & ~kEntryBits) | static_cast<uint64_t>(entry + 1);
}

}  // namespace

size_t RowCounter::SlotOf(const arrow::RecordBatch& rows, int64_t row, uint64_t hash) const {
  const size_t mask = slots_.size() - 1;
  size_t at = hash & mask;
  for (; slots_[at] != 0; at = (at + 1) & mask) {
    if (((slots_[at] ^ hash) & ~kEntryBits) != 0) continue;
    const Entry& entry = entries_[EntryIn(slots_[at])];
    if (SameRow(*batches_[entry.batch], entry.row, rows, row)) break;
  }
  return at;
}

// Most searches are for rows that are not here, and in a sparse table those end at once.
void RowCounter::Reserve(int64_t entries) {
  constexpr int64_t kSmall = 32'768;
  const auto wanted = static_cast<size_t>(1 + std::max(2 * entries, 8 * std::min(entries, kSmall)));
  if (slots_.size() >= wanted) return;
  slots_.assign(std::bit_ceil(wanted), 0);
  const size_t mask = slots_.size() - 1;
  for (int64_t entry = 0; entry < size(); ++entry) {
    size_t at = entries_[entry].hash & mask;
    while (slots_[at] != 0) at = (at + 1) & mask;
    slots_[at] = SlotFor(entries_[entry].hash, entry);
  }
}

Status RowCounter::Add(const BatchPtr& rows, std::span<const int64_t> counts) {
  const int64_t first = size();
  if (first + rows->num_rows() >= INT32_MAX)
    return Fail(ErrorKind::kFailed, "too many rows are in memory at once; lower --memory");
  Reserve(first + rows->num_rows());
  const std::vector<uint64_t> hashes = HashRows(*rows);
  const auto batch = static_cast<int32_t>(batches_.size());
  batches_.push_back(rows);
  std::vector<int64_t> fresh;
  for (int64_t row = 0; row < rows->num_rows(); ++row) {
    uint64_t& slot = slots_[SlotOf(*rows, row, hashes[row])];
    if (slot == 0) {
      slot = SlotFor(hashes[row], size());
      entries_.push_back({hashes[row], 0, batch, static_cast<int32_t>(row)});
      fresh.push_back(row);
    }
    entries_[EntryIn(slot)].count += counts[row];
  }
  if (fresh.empty()) {
    batches_.pop_back();
    return Status::OK();
  }
  if (std::ssize(fresh) < rows->num_rows()) {
    ARROW_ASSIGN_OR_RAISE(batches_.back(), TakeRows(rows, fresh));
    for (int32_t row = 0; row < std::ssize(fresh); ++row) entries_[first + row].row = row;
  }
  row_bytes_ += BatchBytes(*batches_.back());
  return Status::OK();
}

std::vector<int64_t> RowCounter::Find(const arrow::RecordBatch& rows) const {
  constexpr size_t kLookAhead = 16;
  std::vector<int64_t> found(rows.num_rows(), kNone);
  if (entries_.empty()) return found;
  const std::vector<uint64_t> hashes = HashRows(rows);
  const size_t mask = slots_.size() - 1;
  for (size_t row = 0; row < hashes.size(); ++row) {
    if (row + kLookAhead < hashes.size())
      __builtin_prefetch(&slots_[hashes[row + kLookAhead] & mask]);
    if (slots_[hashes[row] & mask] != 0)
      found[row] = EntryIn(slots_[SlotOf(rows, static_cast<int64_t>(row), hashes[row])]);
  }
  return found;
}

int64_t RowCounter::Take(int64_t entry, int64_t wanted) {
  const std::atomic_ref count(entries_[entry].count);
  int64_t left = count.load();
  while (left > 0 && !count.compare_exchange_weak(left, left - std::min(left, wanted))) {
  }
  return std::min(left, wanted);
}

BatchPtr RowCounter::RowOf(int64_t entry) const {
  return batches_[entries_[entry].batch]->Slice(entries_[entry].row, 1);
}

}  // namespace lakefeed::delta
