#include "lakefeed/core/snappy.h"

#include <random>

#include <arrow/util/compression.h>

#include "support.h"

namespace lakefeed {
namespace {

using Bytes = std::vector<uint8_t>;

arrow::util::Codec& Judge() {
  static const auto kCodec = Must(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  return *kCodec;
}

/// Noise and repeats of all lengths and distances.
Bytes Sample(std::mt19937& random) {
  Bytes bytes;
  const size_t size = random() % (size_t{2} << (random() % 14));
  while (bytes.size() < size) {
    const size_t back = random() % 4 == 0 ? 8 : random() % (size_t{2} << (random() % 12));
    for (size_t left = 1 + (random() % (size_t{2} << (random() % 9))); left > 0; --left) {
      const bool repeats = back > 0 && back <= bytes.size();
      bytes.push_back(repeats ? bytes[bytes.size() - back] : static_cast<uint8_t>(random()));
    }
    bytes.push_back(static_cast<uint8_t>(random()));
  }
  return bytes;
}

Bytes Pack(const Bytes& bytes) {
  Bytes packed(Judge().MaxCompressedLen(std::ssize(bytes), bytes.data()));
  packed.resize(
      Must(Judge().Compress(std::ssize(bytes), bytes.data(), std::ssize(packed), packed.data())));
  return packed;
}

std::optional<Bytes> Unpack(const Bytes& packed) {
  const auto size = SnappySize(packed);
  if (!size) return std::nullopt;
  const Bytes guard(256, 0xA5);
  Bytes bytes(*size + kSnappySlack);
  bytes.insert(bytes.end(), guard.begin(), guard.end());
  const bool valid = UncompressSnappy(packed, bytes.data());
  EXPECT_TRUE(std::ranges::equal(std::span(bytes).last(guard.size()), guard));
  bytes.resize(*size);
  return valid ? std::optional(bytes) : std::nullopt;
}

std::optional<Bytes> JudgeUnpack(const Bytes& packed) {
  Bytes bytes(1 << 16);
  const auto size =
      Judge().Decompress(std::ssize(packed), packed.data(), std::ssize(bytes), bytes.data());
  if (!size.ok()) return std::nullopt;
  bytes.resize(*size);
  return bytes;
}

TEST(Snappy, AgreesWithTheLibraryOnWholeAndDamagedInput) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    const Bytes bytes = Sample(random);
    const Bytes packed = Pack(bytes);
    ASSERT_EQ(Unpack(packed), bytes) << seed;
    for (int attempt = 0; attempt < 8; ++attempt) {
      Bytes damaged = packed;
      damaged[random() % damaged.size()] = static_cast<uint8_t>(random());
      if (attempt == 0) damaged.resize(random() % damaged.size());
      ASSERT_EQ(Unpack(damaged), JudgeUnpack(damaged)) << seed;
    }
  }
}

TEST(Snappy, ReadsFormsThatTheLibraryNeverWrites) {
  // A literal whose length takes four bytes, then a copy whose offset does.
  const Bytes packed = {7, 63 << 2, 1, 0, 0, 0, 'a', 'b', (4 << 2) | 3, 2, 0, 0, 0};
  EXPECT_EQ(Unpack(packed), Bytes({'a', 'b', 'a', 'b', 'a', 'b', 'a'}));
  EXPECT_FALSE(SnappySize(Bytes{0xFF, 0xFF, 0xFF, 0xFF, 0x0F, 0, 0}));
}

}  // namespace
}  // namespace lakefeed
