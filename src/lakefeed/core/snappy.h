#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

// Snappy's raw format. The decoder inside pyarrow's wheel makes several function calls for each
// element, and takes up to twice as long as this one.
namespace lakefeed {

/// How far past the end of its result UncompressSnappy may write.
constexpr int64_t kSnappySlack = 128;

/// The size of the result. Empty if it cannot be right.
std::optional<size_t> SnappySize(std::span<const uint8_t> packed);

/// False if `packed` is damaged. `out` has room for SnappySize() and kSnappySlack.
bool UncompressSnappy(std::span<const uint8_t> packed, uint8_t* out);

}  // namespace lakefeed
