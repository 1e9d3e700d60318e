#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

// Byte encodings for keys and index entries. Readers trust their input: it has a checksum.
namespace lakefeed {

constexpr size_t kMaxVarintBytes = 10;

inline char* PutVarint(char* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7U) *out++ = static_cast<char>(value | 0x80U);
  *out++ = static_cast<char>(value);
  return out;
}

inline uint64_t TakeVarint(const char*& in) {
  uint64_t value = 0;
  for (unsigned shift = 0;; shift += 7) {
    const auto byte = static_cast<uint8_t>(*in++);
    value |= static_cast<uint64_t>(byte & 0x7FU) << shift;
    if (byte < 0x80) return value;
  }
}

inline char* PutWord(char* out, uint64_t value) {
  std::memcpy(out, &value, sizeof(value));
  return out + sizeof(value);
}

inline uint64_t TakeWord(const char*& in) {
  uint64_t value = 0;
  std::memcpy(&value, in, sizeof(value));
  in += sizeof(value);
  return value;
}

inline char* PutBytes(char* out, std::string_view bytes) {
  out = PutVarint(out, bytes.size());
  return out + bytes.copy(out, bytes.size());
}

inline std::string_view TakeBytes(const char*& in) {
  const size_t size = TakeVarint(in);
  const std::string_view bytes(in, size);
  in += size;
  return bytes;
}

}  // namespace lakefeed
