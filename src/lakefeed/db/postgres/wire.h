#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include <arrow/util/endian.h>

namespace lakefeed::db::postgres {

template <typename T>
T LoadBigEndian(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof(T));
  return arrow::bit_util::FromBigEndian(value);
}

/// Reads the server's binary format. Reading past the end gives zeros and makes ok() false.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }

  std::string_view Bytes(size_t size) {
    if (size > rest_.size()) {
      ok_ = false;
      return {};
    }
    const std::string_view bytes(rest_.begin(), size);
    rest_.remove_prefix(size);
    return bytes;
  }

  template <typename T>
  T Number() {
    const std::string_view bytes = Bytes(sizeof(T));
    return bytes.empty() ? T{} : LoadBigEndian<T>(bytes.begin());
  }

  /// A value behind its length. Empty for NULL.
  std::optional<std::string_view> Cell() {
    const auto size = Number<int32_t>();
    return size < 0 ? std::nullopt : std::optional(Bytes(size));
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace lakefeed::db::postgres
