#include "lakefeed/core/prefault.h"

#include <sys/mman.h>
#include <unistd.h>

#include <memory>

namespace lakefeed {

void Prefault([[maybe_unused]] std::span<std::byte> memory) {
#ifdef MADV_POPULATE_WRITE
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* start = memory.data();
  size_t size = memory.size();
  if (std::align(page, page, start, size) != nullptr) madvise(start, size, MADV_POPULATE_WRITE);
#endif
}

}  // namespace lakefeed
