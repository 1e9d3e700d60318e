#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/core/batch.h"

namespace lakefeed {

/// The keys of a batch's rows as bytes, which are equal exactly when the keys are.
class EncodedKeys {
 public:
  EncodedKeys() = default;
  EncodedKeys(const arrow::ArrayVector& columns, int64_t rows);

  bool empty() const { return ends_.empty(); }

  std::string_view operator[](int64_t row) const {
    const size_t begin = row == 0 ? 0 : ends_[row - 1];
    return {&bytes_[begin], ends_[row] - begin};
  }

 private:
  std::string bytes_;
  std::vector<size_t> ends_;
};

/// The keys as a batch with the given fields, which must have the types they were encoded from.
Result<BatchPtr> DecodeKeys(std::span<const std::string> keys, const SchemaPtr& fields);

/// The first column of an encoded key, which must be an integer. Zero for NULL.
int64_t LeadingInteger(std::string_view key);

/// One row of key columns for a message, such as `region='EU', id=7`.
std::string DescribeKey(const arrow::RecordBatch& keys, int64_t row);

}  // namespace lakefeed
