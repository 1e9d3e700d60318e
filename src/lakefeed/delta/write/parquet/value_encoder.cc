#include "lakefeed/delta/write/parquet/value_encoder.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <arrow/util/bit_run_reader.h>
#include <arrow/util/endian.h>
#include <parquet/properties.h>

#include "lakefeed/delta/write/parquet/dictionary.h"
#include "lakefeed/delta/write/parquet/runs.h"

namespace lakefeed::delta {
namespace {

using arrow::Decimal128;
using arrow::Type;

// One more than the longest bound that a footer takes, so that a cut one is still left out.
constexpr size_t kMaxBoundBytes = parquet::DEFAULT_MAX_STATISTICS_SIZE + 1;

/// Calls `body(first, count)` for each run of rows that are not NULL.
template <typename Body>
void ForEachValidRun(const arrow::ArraySpan& values, const Body& body) {
  arrow::internal::VisitSetBitRunsVoid(
      values.GetNullCount() == 0 ? nullptr : values.buffers[0].data, values.offset, values.length,
      body);
}

/// Orders text by its bytes. Most pairs differ in the first eight, which spares a call.
bool Less(std::string_view left, std::string_view right) {
  if (left.size() >= 8 && right.size() >= 8) {
    const auto left_head =
        arrow::util::SafeLoadAs<uint64_t>(reinterpret_cast<const uint8_t*>(left.data()));
    const auto right_head =
        arrow::util::SafeLoadAs<uint64_t>(reinterpret_cast<const uint8_t*>(right.data()));
    if (left_head != right_head) {
      return arrow::bit_util::FromBigEndian(left_head) < arrow::bit_util::FromBigEndian(right_head);
    }
  }
  return left < right;
}

template <typename Number>
bool Less(const Number& left, const Number& right) {
  return left < right;
}

/// `Held` is how Arrow holds a value and `Value` what Parquet stores. Floats go as their bits.
template <typename Held, typename Value = Held>
class TypedEncoder final : public ValueEncoder {
 public:
  explicit TypedEncoder(int decimal_bytes = 0) : decimal_bytes_(decimal_bytes) {}

  Result<bool> Append(const arrow::ArraySpan& slice, bool by_dictionary) override {
    thread_local std::vector<Value> gathered(kMaxSliceRows);
    const std::span<const Value> values = Gather(slice, gathered.data());
    if (values.empty()) return true;
    if (by_dictionary && !AddIndexes(values)) return false;
    if (!by_dictionary) ARROW_RETURN_NOT_OK(AppendPlain(values, plain_));
    if constexpr (kIsText) text_bytes_ += TextBytes(values);
    return true;
  }

  int64_t page_bytes() const override { return plain_.length() + (2 * std::ssize(indexes_)); }

  Status EndPage(bool by_dictionary, arrow::BufferBuilder& out) override {
    if (by_dictionary) {
      ARROW_RETURN_NOT_OK(AppendIndexes(indexes_, dictionary_.values().size(), out));
    } else if (plain_.length() > 0) {
      ARROW_RETURN_NOT_OK(out.Append(plain_.data(), plain_.length()));
    }
    indexes_.clear();
    plain_.Rewind(0);
    return Status::OK();
  }

  Result<Summary> EndChunk(arrow::BufferBuilder& out) override {
    const Dictionary<Value> dictionary = std::exchange(dictionary_, {});
    if (!dictionary.values().empty()) ARROW_RETURN_NOT_OK(AppendPlain(dictionary.values(), out));
    Summary summary{static_cast<int32_t>(dictionary.values().size()),
                    std::exchange(text_bytes_, 0)};
    if (const auto bounds = std::exchange(bounds_, std::nullopt)) {
      summary.bounds.set_min(BoundBytes(bounds->first)).set_max(BoundBytes(bounds->second));
    }
    return summary;
  }

 private:
  static constexpr bool kIsText = std::is_same_v<Value, std::string_view>;
  static constexpr bool kIsWide = std::is_same_v<Value, Decimal128>;
  using Bound = std::conditional_t<kIsText, std::string, Value>;

  static int64_t TextBytes(std::span<const std::string_view> values) {
    int64_t bytes = 0;
    for (const std::string_view value : values) bytes += std::ssize(value);
    return bytes;
  }

  static std::span<const Value> Gather(const arrow::ArraySpan& slice, Value* room) {
    Value* out = room;
    if constexpr (kIsText) {
      const auto* offsets = slice.GetValues<int32_t>(1);
      const auto* bytes = slice.buffers[2].data_as<char>();
      ForEachValidRun(slice, [&](int64_t first, int64_t count) {
        for (int64_t row = first; row < first + count; ++row) {
          *out++ = {bytes + offsets[row], bytes + offsets[row + 1]};
        }
      });
    } else {
      const auto* held = slice.GetValues<Held>(1);
      if constexpr (std::is_same_v<Held, Value>) {
        if (slice.GetNullCount() == 0) return {held, static_cast<size_t>(slice.length)};
      }
      ForEachValidRun(slice, [&](int64_t first, int64_t count) {
        out = std::transform(held + first, held + first + count, out, Stored);
      });
    }
    return {room, out};
  }

  static Value Stored(const Held& held) {
    if constexpr (std::is_same_v<Held, Decimal128> && !kIsWide) {
      return static_cast<Value>(held.low_bits());
    } else {
      return held;
    }
  }

  bool AddIndexes(std::span<const Value> values) {
    const size_t before = indexes_.size();
    // The system columns, and others that rows are ordered by, stay the same for long.
    if (std::ranges::adjacent_find(values, std::not_equal_to()) == values.end()) {
      const uint32_t index = dictionary_.IndexOf(values.front());
      if (index == Dictionary<Value>::kFull) return false;
      indexes_.resize(before + values.size(), static_cast<uint16_t>(index));
      return true;
    }
    indexes_.resize(before + values.size());
    uint16_t* out = &indexes_[before];
    for (const Value& value : values) {
      const uint32_t index = dictionary_.IndexOf(value);
      if (index == Dictionary<Value>::kFull) [[unlikely]] {
        indexes_.resize(before);
        return false;
      }
      *out++ = static_cast<uint16_t>(index);
    }
    return true;
  }

  char* PutWide(char* out, const Decimal128& value) const {
    const std::array<uint8_t, 16> bytes = value.ToBytes();
    return std::reverse_copy(bytes.begin(), bytes.begin() + decimal_bytes_, out);
  }

  /// Every value passes through here, if only as an entry of the dictionary.
  Status AppendPlain(std::span<const Value> values, arrow::BufferBuilder& out) {
    Widen(values);
    if constexpr (kIsText || kIsWide) {
      int64_t bytes = std::ssize(values) * (kIsText ? 4 : decimal_bytes_);
      if constexpr (kIsText) bytes += TextBytes(values);
      ARROW_RETURN_NOT_OK(out.Reserve(bytes));
      char* end = out.mutable_data_as<char>() + out.length();
      for (const Value& value : values) {
        if constexpr (kIsText) {
          const auto size = static_cast<uint32_t>(value.size());
          std::memcpy(end, &size, sizeof(size));
          end += sizeof(size) + value.copy(end + sizeof(size), size);
        } else {
          end = PutWide(end, value);
        }
      }
      out.UnsafeAdvance(bytes);
      return Status::OK();
    } else {
      return out.Append(values.data(), static_cast<int64_t>(values.size_bytes()));
    }
  }

  void Widen(std::span<const Value> values) {
    if constexpr (!std::is_unsigned_v<Value>) {
      Value least = bounds_ ? Value(bounds_->first) : values.front();
      Value greatest = bounds_ ? Value(bounds_->second) : values.front();
      for (const Value& value : values) {
        if (Less(value, least)) least = value;
        if (Less(greatest, value)) greatest = value;
      }
      if constexpr (kIsText) {
        least = least.substr(0, kMaxBoundBytes);
        greatest = greatest.substr(0, kMaxBoundBytes);
      }
      bounds_ = std::pair(Bound(least), Bound(greatest));
    }
  }

  std::string BoundBytes(const Bound& bound) const {
    if constexpr (kIsText) {
      return bound;
    } else if constexpr (kIsWide) {
      std::string bytes(decimal_bytes_, '\0');
      PutWide(bytes.data(), bound);
      return bytes;
    } else {
      return {reinterpret_cast<const char*>(&bound), sizeof(bound)};
    }
  }

  int decimal_bytes_;
  arrow::BufferBuilder plain_;
  std::vector<uint16_t> indexes_;
  Dictionary<Value> dictionary_;
  std::optional<std::pair<Bound, Bound>> bounds_;
  int64_t text_bytes_ = 0;
};

class BooleanEncoder final : public ValueEncoder {
 public:
  Result<bool> Append(const arrow::ArraySpan& slice, bool by_dictionary) override {
    if (by_dictionary) return false;
    ARROW_RETURN_NOT_OK(bits_.Reserve(slice.length));
    ForEachValidRun(slice, [&](int64_t first, int64_t count) {
      bits_.UnsafeAppend(slice.buffers[1].data, slice.offset + first, count);
    });
    return true;
  }

  int64_t page_bytes() const override { return (bits_.length() + 7) / 8; }

  Status EndPage(bool /*by_dictionary*/, arrow::BufferBuilder& out) override {
    has_false_ |= bits_.false_count() > 0;
    has_true_ |= bits_.false_count() < bits_.length();
    if (bits_.length() > 0) ARROW_RETURN_NOT_OK(out.Append(bits_.data(), page_bytes()));
    bits_.Reset();
    return Status::OK();
  }

  Result<Summary> EndChunk(arrow::BufferBuilder& /*out*/) override {
    Summary summary;
    if (has_false_ || has_true_) {
      summary.bounds.set_min({has_false_ ? '\0' : '\1'}).set_max({has_true_ ? '\1' : '\0'});
    }
    has_false_ = has_true_ = false;
    return summary;
  }

 private:
  arrow::TypedBufferBuilder<bool> bits_;
  bool has_false_ = false;
  bool has_true_ = false;
};

std::unique_ptr<ValueEncoder> MakeDecimalEncoder(const parquet::ColumnDescriptor& column) {
  switch (column.physical_type()) {
    case parquet::Type::INT32:
      return std::make_unique<TypedEncoder<Decimal128, int32_t>>();
    case parquet::Type::INT64:
      return std::make_unique<TypedEncoder<Decimal128, int64_t>>();
    default:
      return std::make_unique<TypedEncoder<Decimal128>>(column.type_length());
  }
}

}  // namespace

std::unique_ptr<ValueEncoder> ValueEncoder::Make(const arrow::DataType& type,
                                                 const parquet::ColumnDescriptor& column) {
  switch (type.id()) {
    case Type::BOOL:
      return std::make_unique<BooleanEncoder>();
    case Type::INT8:
      return std::make_unique<TypedEncoder<int8_t, int32_t>>();
    case Type::INT16:
      return std::make_unique<TypedEncoder<int16_t, int32_t>>();
    case Type::INT32:
    case Type::DATE32:
      return std::make_unique<TypedEncoder<int32_t>>();
    case Type::TIMESTAMP:
      if (As<arrow::TimestampType>(type).unit() != arrow::TimeUnit::MICRO) return nullptr;
      [[fallthrough]];
    case Type::INT64:
      return std::make_unique<TypedEncoder<int64_t>>();
    case Type::FLOAT:
      return std::make_unique<TypedEncoder<uint32_t>>();
    case Type::DOUBLE:
      return std::make_unique<TypedEncoder<uint64_t>>();
    case Type::DECIMAL128:
      return MakeDecimalEncoder(column);
    case Type::STRING:
    case Type::BINARY:
      return std::make_unique<TypedEncoder<std::string_view>>();
    default:
      return nullptr;
  }
}

}  // namespace lakefeed::delta
