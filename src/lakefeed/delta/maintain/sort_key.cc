#include "lakefeed/delta/maintain/sort_key.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace lakefeed::delta {
namespace {

using arrow::Type;

constexpr uint64_t kSignBit = uint64_t{1} << 63U;
constexpr int kRankBits = 16;

void PutBigEndian(uint64_t word, std::string& key) {
  for (int shift = 56; shift >= 0; shift -= 8) key += static_cast<char>(word >> shift);
}

void PutInteger(int64_t value, std::string& key) {
  PutBigEndian(static_cast<uint64_t>(value) ^ kSignBit, key);
}

void PutFloat(double value, std::string& key) {
  const auto bits = std::bit_cast<uint64_t>(value);
  const uint64_t ordered = value < 0 ? ~bits : bits | kSignBit;
  PutBigEndian(std::isnan(value) ? UINT64_MAX : ordered, key);
}

void PutValue(const arrow::Array& values, int64_t row, std::string& key) {
  key += values.IsValid(row) ? '\1' : '\0';
  if (values.IsNull(row)) return;
  const arrow::ArrayData& data = *values.data();
  switch (values.type_id()) {
    case Type::BOOL:
      PutInteger(As<arrow::BooleanArray>(values).Value(row) ? 1 : 0, key);
      break;
    case Type::INT8:
      PutInteger(data.GetValues<int8_t>(1)[row], key);
      break;
    case Type::INT16:
      PutInteger(data.GetValues<int16_t>(1)[row], key);
      break;
    case Type::INT32:
    case Type::DATE32:
      PutInteger(data.GetValues<int32_t>(1)[row], key);
      break;
    case Type::INT64:
    case Type::TIMESTAMP:
      PutInteger(data.GetValues<int64_t>(1)[row], key);
      break;
    case Type::FLOAT:
      PutFloat(data.GetValues<float>(1)[row], key);
      break;
    case Type::DOUBLE:
      PutFloat(data.GetValues<double>(1)[row], key);
      break;
    case Type::DECIMAL128: {
      const arrow::Decimal128 value(As<arrow::Decimal128Array>(values).GetValue(row));
      PutInteger(value.high_bits(), key);
      PutBigEndian(value.low_bits(), key);
      break;
    }
    default:
      // Two zeros end the text, and sort before a zero inside it.
      for (const char byte : As<arrow::BinaryArray>(values).GetView(row)) {
        key += byte;
        if (byte == '\0') key += '\1';
      }
      key.append(2, '\0');
  }
}

void PutInterleaved(const std::vector<uint64_t>& ranks, std::string& key) {
  unsigned byte = 0;
  int bits = 0;
  for (int bit = kRankBits - 1; bit >= 0; --bit) {
    for (const uint64_t rank : ranks) {
      byte = (byte << 1U) | ((rank >> bit) & 1U);
      if (++bits % 8 == 0) key += static_cast<char>(byte);
    }
  }
}

}  // namespace

SortKeys::SortKeys(const arrow::ArrayVector& sample, bool z_order) {
  if (!z_order || sample.size() < 2) return;
  for (const ArrayPtr& values : sample) {
    Names& keys = quantiles_.emplace_back(values->length());
    for (int64_t row = 0; row < values->length(); ++row) PutValue(*values, row, keys[row]);
    std::ranges::sort(keys);
  }
}

Names SortKeys::Of(const arrow::ArrayVector& columns, int64_t first_row) const {
  Names keys(columns[0]->length());
  std::vector<uint64_t> ranks(quantiles_.size());
  std::string value;
  for (int64_t row = 0; row < std::ssize(keys); ++row) {
    for (size_t i = 0; i < columns.size(); ++i) {
      value.clear();
      PutValue(*columns[i], row, quantiles_.empty() ? keys[row] : value);
      if (quantiles_.empty()) continue;
      const Names& known = quantiles_[i];
      ranks[i] = (static_cast<uint64_t>(std::ranges::lower_bound(known, value) - known.begin())
                  << kRankBits) /
                 (known.size() + 1);
    }
    PutInterleaved(ranks, keys[row]);
    PutInteger(first_row + row, keys[row]);
  }
  return keys;
}

}  // namespace lakefeed::delta
