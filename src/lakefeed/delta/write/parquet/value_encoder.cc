#include "lakefeed/delta/write/parquet/value_encoder.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <arrow/util/bit_run_reader.h>
#include <arrow/util/endian.h>
#include <parquet/properties.h>

#include "lakefeed/core/short_copy.h"
#include "lakefeed/core/varint.h"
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

__extension__ using Head = unsigned __int128;

/// The first sixteen bytes of text that has slack after it, in a form that orders as they do.
Head HeadOf(std::string_view text) {
  static constexpr auto kMasks = [] {
    std::array<Head, sizeof(Head) + 1> masks{};
    for (size_t size = 1; size < masks.size(); ++size) masks[size] = ~Head{0} << (128 - (8 * size));
    return masks;
  }();
  const char* in = text.begin();
  const Head high = arrow::bit_util::FromBigEndian(TakeWord(in));
  const Head low = arrow::bit_util::FromBigEndian(TakeWord(in));
  return ((high << 64U) | low) & kMasks[std::min(text.size(), sizeof(Head))];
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
    if constexpr (kIsText) {
      text_bytes_ += TextBytes(values);
      const char* end = slice.buffers[2].data_as<char>() + slice.buffers[2].size;
      if (!by_dictionary) ARROW_RETURN_NOT_OK(AppendText(values, end, plain_));
    } else if (!by_dictionary) {
      ARROW_RETURN_NOT_OK(AppendPlain(values, plain_));
    }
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

  /// Every value passes through here or AppendText, if only as an entry of the dictionary.
  Status AppendPlain(std::span<const Value> values, arrow::BufferBuilder& out) {
    if constexpr (kIsText) {
      return AppendText(values, nullptr, out);
    } else {
      if constexpr (!std::is_unsigned_v<Value>) {
        auto [least, greatest] = bounds_.value_or(std::pair(values.front(), values.front()));
        for (const Value& value : values) {
          least = std::min(least, value);
          greatest = std::max(greatest, value);
        }
        bounds_ = {least, greatest};
      }
      if constexpr (kIsWide) {
        ARROW_RETURN_NOT_OK(out.Reserve(std::ssize(values) * decimal_bytes_));
        char* end = out.mutable_data_as<char>() + out.length();
        for (const Value& value : values) end = PutWide(end, value);
        out.UnsafeAdvance(std::ssize(values) * decimal_bytes_);
        return Status::OK();
      }
      return out.Append(values.data(), static_cast<int64_t>(values.size_bytes()));
    }
  }

  /// `readable_end` is the end of the buffer that holds all the values, if one does.
  Status AppendText(std::span<const Value> values, const char* readable_end,
                    arrow::BufferBuilder& out) {
    const int64_t bytes = TextBytes(values) + (4 * std::ssize(values));
    ARROW_RETURN_NOT_OK(out.Reserve(bytes + int64_t{kCopySlack}));
    char* end = out.mutable_data_as<char>() + out.length();
    out.UnsafeAdvance(bytes);
    std::string_view least = bounds_ ? bounds_->first : values.front();
    std::string_view greatest = bounds_ ? bounds_->second : values.front();
    // A value whose head is strictly between these is no bound.
    Head least_head = ~Head{0};
    Head greatest_head = 0;
    for (const std::string_view value : values) {
      const auto size = static_cast<uint32_t>(value.size());
      std::memcpy(end, &size, sizeof(size));
      end += sizeof(size);
      if (readable_end != nullptr && readable_end - value.end() >= int64_t{kCopySlack}) {
        end = CopyWithSlack(end, value);
        const Head head = HeadOf(value);
        if (head > least_head && head < greatest_head) continue;
        least_head = std::min(least_head, head);
        greatest_head = std::max(greatest_head, head);
      } else {
        end += value.copy(end, size);
      }
      least = std::min(least, value);
      greatest = std::max(greatest, value);
    }
    bounds_ = std::pair(Bound(least.substr(0, kMaxBoundBytes)),
                        Bound(greatest.substr(0, kMaxBoundBytes)));
    return Status::OK();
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
