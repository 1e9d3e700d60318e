#include "lakefeed/core/random.h"

#include <random>

#include <fmt/format.h>

namespace lakefeed {

uint64_t RandomWord() {
  std::random_device device("/dev/urandom");
  return std::uniform_int_distribution<uint64_t>()(device);
}

std::string RandomUuid() {
  const uint64_t high = RandomWord();
  const uint64_t low = RandomWord();
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32U, (high >> 16U) & 0xFFFFU,
                     high & 0xFFFU, 0x8000U | (low >> 50U), low & 0xFFFFFFFFFFFFULL);
}

}  // namespace lakefeed
