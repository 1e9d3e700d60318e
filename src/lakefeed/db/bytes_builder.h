#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "lakefeed/core/batch.h"

namespace lakefeed::db {

/// A builder of text or binary that also takes many values at once, written in place.
class BytesBuilder : public arrow::BinaryBuilder {
 public:
  explicit BytesBuilder(TypePtr type) : type_(std::move(type)) {}

  TypePtr type() const override { return type_; }

  /// Where up to `bytes` of the next values can be written, one after another.
  Result<char*> Room(size_t bytes) {
    ARROW_RETURN_NOT_OK(ReserveData(static_cast<int64_t>(bytes)));
    return reinterpret_cast<char*>(value_data_builder_.mutable_data()) + value_data_length();
  }

  /// Adds the values in the room, given the end of each. `valid` is null if all are.
  Status AppendWritten(std::span<const int32_t> ends, const uint8_t* valid) {
    ARROW_RETURN_NOT_OK(Reserve(std::ssize(ends)));
    const auto base = static_cast<int32_t>(value_data_length());
    int32_t* offsets = offsets_builder_.mutable_data() + offsets_builder_.length();
    int32_t begin = 0;
    for (const int32_t end : ends) *offsets++ = base + std::exchange(begin, end);
    offsets_builder_.UnsafeAdvance(std::ssize(ends));
    value_data_builder_.UnsafeAdvance(begin);
    UnsafeAppendToBitmap(valid, std::ssize(ends));
    return Status::OK();
  }

 private:
  TypePtr type_;
};

}  // namespace lakefeed::db
