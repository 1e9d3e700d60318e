#pragma once

#include <cstddef>
#include <span>

namespace lakefeed {

/// Has the kernel back memory that is about to be written in one call, instead of in a fault for
/// each page. Only a hint: it changes no byte, and old kernels ignore it.
void Prefault(std::span<std::byte> memory);

}  // namespace lakefeed
