#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lakefeed/core/error.h"

namespace lakefeed {

constexpr int64_t kKiB = 1024;
constexpr int64_t kMiB = 1024 * kKiB;
constexpr int64_t kGiB = 1024 * kMiB;

/// Reads "512MB", "2 GiB", "1.5g" or a plain number of bytes. Every unit is a power of 1,024.
Result<int64_t> ParseSize(std::string_view text);
std::string FormatSize(int64_t bytes);

/// Divides the memory and threads of one command among the things that need them.
class Budget {
 public:
  Budget();
  static Result<Budget> Make(std::optional<int64_t> memory_bytes, std::optional<int> workers);

  int workers() const { return workers_; }
  int64_t memory_bytes() const { return memory_bytes_; }

  /// One record batch. A few are in flight for each worker.
  int64_t batch_bytes() const;
  /// The rows, before compression, that one writer buffers as a row group.
  int64_t row_group_bytes() const;
  /// What the command's Spill keeps in memory.
  int64_t spill_bytes() const { return memory_bytes_ / 8; }
  /// One lookup structure that all workers share.
  int64_t shared_table_bytes() const { return memory_bytes_ / 4; }
  /// One worker's hash table, or its partition buffers.
  int64_t worker_table_bytes() const { return memory_bytes_ / 8 / workers_; }

 private:
  Budget(int64_t memory_bytes, int workers) : memory_bytes_(memory_bytes), workers_(workers) {}

  int64_t memory_bytes_;
  int workers_;
};

}  // namespace lakefeed
