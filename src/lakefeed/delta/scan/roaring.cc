#include "lakefeed/delta/scan/roaring.h"

#include <algorithm>
#include <bit>
#include <map>
#include <utility>
#include <vector>

// A bitmap is buckets by the top 32 bits of a row. A bucket is containers by the next 16, and a
// container is a sorted array, a bitset or runs of the last 16.
namespace lakefeed::delta {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint32_t kCookieWithRuns = 12'347;
constexpr uint32_t kCookieWithoutRuns = 12'346;
constexpr uint32_t kFewestWithOffsets = 4;
constexpr uint32_t kLargestArray = 4096;
constexpr size_t kContainerWords = 1024;

class Decoder {
 public:
  Decoder(std::string_view bytes, int64_t rows) : rest_(bytes), bound_(rows), rows_(rows) {}

  Result<RowSet> Decode() {
    for (auto buckets = Take<uint64_t>(); buckets > 0 && ok_; --buckets)
      Bucket(uint64_t{Take<uint32_t>()} << 32U);
    if (ok_) return std::move(rows_);
    return Fail(ErrorKind::kFailed,
                "its bitmap is malformed, or has rows that the data file lacks");
  }

 private:
  std::string_view Bytes(uint64_t size) {
    ok_ &= size <= rest_.size();
    const std::string_view bytes = rest_.substr(0, ok_ ? size : 0);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  template <typename T>
  T Take() {
    T value = 0;
    Bytes(sizeof(T)).copy(reinterpret_cast<char*>(&value), sizeof(T));
    return value;
  }

  // Rows ascend. Runs that overlap could make a small bitmap take hours.
  void Insert(uint64_t row) {
    ok_ &= row >= next_ && std::cmp_less(row, bound_);
    next_ = row + 1;
    if (ok_) rows_.Insert(static_cast<int64_t>(row));
  }

  void Bucket(uint64_t base) {
    const auto cookie = Take<uint32_t>();
    const bool has_runs = (cookie & 0xFFFFU) == kCookieWithRuns;
    ok_ &= has_runs || cookie == kCookieWithoutRuns;
    const uint64_t count = has_runs ? (cookie >> 16U) + 1 : Take<uint32_t>();
    const std::string_view is_runs = Bytes(has_runs ? (count + 7) / 8 : 0);
    Decoder headers(Bytes(4 * count), 0);
    if (!has_runs || count >= kFewestWithOffsets) Bytes(4 * count);
    for (uint64_t i = 0; i < count && ok_; ++i) {
      const uint64_t first = base | (uint64_t{headers.Take<uint16_t>()} << 16U);
      const uint32_t size = headers.Take<uint16_t>() + 1U;
      if (has_runs && ((static_cast<uint8_t>(is_runs[i / 8]) >> (i % 8)) & 1U) != 0) {
        Runs(first);
      } else if (size <= kLargestArray) {
        for (uint32_t n = 0; n < size; ++n) Insert(first + Take<uint16_t>());
      } else {
        Bitset(first);
      }
    }
  }

  void Runs(uint64_t first) {
    for (int runs = Take<uint16_t>(); runs > 0 && ok_; --runs) {
      const uint64_t start = Take<uint16_t>();
      const uint64_t last = start + Take<uint16_t>();
      for (uint64_t row = start; row <= last; ++row) Insert(first + row);
    }
  }

  void Bitset(uint64_t first) {
    for (size_t i = 0; i < kContainerWords; ++i) {
      for (auto word = Take<uint64_t>(); word != 0; word &= word - 1)
        Insert(first + (64 * i) + std::countr_zero(word));
    }
  }

  std::string_view rest_;
  int64_t bound_;
  RowSet rows_;
  uint64_t next_ = 0;
  bool ok_ = true;
};

template <typename T>
void Put(std::string& out, uint64_t value) {
  const auto narrowed = static_cast<T>(value);
  out.append(reinterpret_cast<const char*>(&narrowed), sizeof(T));
}

struct Container {
  uint64_t key;
  uint64_t size;
  std::string bytes;
};

Container EncodeContainer(uint64_t key, std::span<const uint64_t> words) {
  Container container{key, 0, ""};
  for (const uint64_t word : words) container.size += std::popcount(word);
  for (size_t i = 0; i < kContainerWords; ++i) {
    uint64_t word = i < words.size() ? words[i] : 0;
    if (container.size > kLargestArray) {
      Put<uint64_t>(container.bytes, word);
      continue;
    }
    for (; word != 0; word &= word - 1)
      Put<uint16_t>(container.bytes, (64 * i) + std::countr_zero(word));
  }
  return container;
}

}  // namespace

Result<RowSet> DecodeRoaring(std::string_view bytes, int64_t rows) {
  return Decoder(bytes, rows).Decode();
}

std::string EncodeRoaring(const RowSet& rows) {
  const std::span<const uint64_t> words = rows.words();
  std::map<uint64_t, std::vector<Container>> buckets;
  for (size_t at = 0; at < words.size(); at += kContainerWords) {
    const uint64_t key = at / kContainerWords;
    Container container =
        EncodeContainer(key, words.subspan(at, std::min(kContainerWords, words.size() - at)));
    if (container.size > 0) buckets[key >> 16U].push_back(std::move(container));
  }
  std::string out;
  Put<uint64_t>(out, buckets.size());
  for (const auto& [key, containers] : buckets) {
    Put<uint32_t>(out, key);
    Put<uint32_t>(out, kCookieWithoutRuns);
    Put<uint32_t>(out, containers.size());
    for (const Container& container : containers) {
      Put<uint16_t>(out, container.key);
      Put<uint16_t>(out, container.size - 1);
    }
    uint64_t offset = 8 + (8 * containers.size());
    for (const Container& container : containers) {
      Put<uint32_t>(out, offset);
      offset += container.bytes.size();
    }
    for (const Container& container : containers) out += container.bytes;
  }
  return out;
}

}  // namespace lakefeed::delta
