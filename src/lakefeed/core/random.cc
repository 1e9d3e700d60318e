#include "lakefeed/core/random.h"

#include <array>
#include <bit>
#include <random>

#include "lakefeed/core/text.h"

namespace lakefeed {

uint64_t RandomWord() {
  std::random_device device("/dev/urandom");
  return std::uniform_int_distribution<uint64_t>()(device);
}

std::string RandomUuidBytes() {
  const std::array<uint64_t, 2> words = {RandomWord(), RandomWord()};
  auto bytes = std::bit_cast<std::array<uint8_t, 16>>(words);
  bytes[6] = (bytes[6] & 0x0FU) | 0x40U;  // Version 4.
  bytes[8] = (bytes[8] & 0x3FU) | 0x80U;
  return {bytes.begin(), bytes.end()};
}

std::string UuidText(std::string_view bytes) {
  std::string text = Hex(bytes);
  for (const size_t at : {20, 16, 12, 8}) text.insert(at, 1, '-');
  return text;
}

std::string RandomUuid() { return UuidText(RandomUuidBytes()); }

}  // namespace lakefeed
