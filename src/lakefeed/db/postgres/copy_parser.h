#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "lakefeed/core/budget.h"
#include "lakefeed/db/postgres/row_decoder.h"

namespace lakefeed::db::postgres {

/// Turns the output of one binary COPY after another into batches.
class CopyParser {
 public:
  /// Puts the next bytes into the room and gives their number, which is zero at a copy's end.
  using Read = std::function<Result<size_t>(std::span<char> room)>;

  /// The buffer grows to hold a row. It must start at 256 bytes or more.
  explicit CopyParser(RowDecoder decoder, size_t buffer_bytes = 64 * kKiB)
      : decoder_(std::move(decoder)), buffer_(buffer_bytes) {}

  BatchBuilder& batch() { return decoder_.batch(); }

  /// Reads until the batch is full or the copy has ended. True if the copy goes on.
  Result<bool> Fill(const Read& read);

 private:
  enum class State : uint8_t { kHeader, kRows, kTrailer };

  Result<size_t> Refill(const Read& read);
  Status Decode();

  RowDecoder decoder_;
  std::vector<char> buffer_;
  std::string_view unread_;
  State state_ = State::kHeader;
};

}  // namespace lakefeed::db::postgres
