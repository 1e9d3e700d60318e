#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/core/spill.h"

namespace lakefeed::files::xlsx {

/// The texts that cells refer to by number. Those beyond the allowance are kept on disk.
class SharedStrings {
 public:
  explicit SharedStrings(int64_t allowance_bytes) : spill_(allowance_bytes) {}

  Status Add(std::string_view text);
  size_t size() const { return size_; }

  /// `index` is below size(). The text lasts until the next call.
  Result<std::string_view> Get(size_t index);

 private:
  Spill spill_;
  std::vector<Spill::Block> blocks_;
  std::string open_block_;  ///< Each text follows its length.
  size_t size_ = 0;
  std::shared_ptr<arrow::Buffer> held_;
  size_t held_block_ = 0;
};

}  // namespace lakefeed::files::xlsx
