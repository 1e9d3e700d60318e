#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string_view>

#include <arrow/buffer.h>

#include "lakefeed/core/error.h"

namespace lakefeed {

/// Scratch space for blocks of bytes: memory up to an allowance, then a file in TMPDIR that has
/// no name, so that even a killed process leaves nothing behind. Thread-safe.
class Spill {
 public:
  struct Block {
    std::shared_ptr<arrow::Buffer> resident;  ///< Null if the bytes are in the file.
    int64_t offset = 0;
    int64_t size = 0;
  };

  explicit Spill(int64_t allowance_bytes) : allowance_bytes_(allowance_bytes) {}
  ~Spill();
  Spill(const Spill&) = delete;
  Spill& operator=(const Spill&) = delete;

  Result<Block> Put(std::string_view bytes);
  Result<std::shared_ptr<arrow::Buffer>> Get(const Block& block) const;

 private:
  std::mutex mutex_;
  int64_t allowance_bytes_;
  int64_t file_bytes_ = 0;
  int file_ = -1;
};

}  // namespace lakefeed
