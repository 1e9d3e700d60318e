#include "lakefeed/history/index/row_hash.h"

#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include <arrow/util/bit_run_reader.h>

#include "lakefeed/core/hash.h"
#include "lakefeed/core/value_text.h"

namespace lakefeed::history {
namespace {

using arrow::Type;

template <typename HashAt>
void AddValid(const arrow::Array& values, std::span<uint64_t> sums, const HashAt& hash_at) {
  arrow::internal::VisitSetBitRunsVoid(values.null_bitmap_data(), values.offset(), values.length(),
                                       [&](int64_t row, int64_t count) {
                                         for (const int64_t end = row + count; row < end; ++row)
                                           sums[row] += hash_at(row);
                                       });
}

template <typename Number>
void AddNumbers(const arrow::Array& values, uint64_t seed, std::span<uint64_t> sums) {
  const auto* numbers = values.data()->GetValues<Number>(1);
  AddValid(values, sums, [=](int64_t row) {
    if constexpr (std::is_floating_point_v<Number>) {
      const double value =
          std::isnan(numbers[row]) ? std::numeric_limits<double>::quiet_NaN() : numbers[row];
      return HashWord(std::bit_cast<uint64_t>(value) ^ seed);
    } else {
      return HashWord(static_cast<uint64_t>(int64_t{numbers[row]}) ^ seed);
    }
  });
}

void AddColumn(const arrow::Array& values, uint64_t seed, std::span<uint64_t> sums);

void AddLists(const arrow::ListArray& lists, uint64_t seed, std::span<uint64_t> sums) {
  const int64_t first = lists.value_offset(0);
  const ArrayPtr elements =
      lists.values()->Slice(first, lists.value_offset(lists.length()) - first);
  std::vector<uint64_t> hashes(elements->length());
  AddColumn(*elements, seed, hashes);
  AddValid(lists, sums, [&](int64_t row) {
    uint64_t chain = HashWord(seed + lists.value_length(row));
    for (int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
      chain = HashWord(chain + hashes[i - first]);
    }
    return chain;
  });
}

void AddColumn(const arrow::Array& values, uint64_t seed, std::span<uint64_t> sums) {
  if (values.null_count() == values.length()) return;
  switch (values.type_id()) {
    case Type::BOOL:
      AddValid(values, sums, [&](int64_t row) {
        return HashWord(As<arrow::BooleanArray>(values).Value(row) ? ~seed : seed);
      });
      break;
    case Type::INT8:
      AddNumbers<int8_t>(values, seed, sums);
      break;
    case Type::INT16:
      AddNumbers<int16_t>(values, seed, sums);
      break;
    case Type::INT32:
    case Type::DATE32:
      AddNumbers<int32_t>(values, seed, sums);
      break;
    case Type::INT64:
    case Type::TIMESTAMP:
      AddNumbers<int64_t>(values, seed, sums);
      break;
    case Type::FLOAT:
      AddNumbers<float>(values, seed, sums);
      break;
    case Type::DOUBLE:
      AddNumbers<double>(values, seed, sums);
      break;
    case Type::DECIMAL128:
      AddValid(values, sums, [&](int64_t row) {
        const arrow::Decimal128 value(As<arrow::Decimal128Array>(values).GetValue(row));
        return HashWord(HashWord(value.high_bits() ^ seed) + value.low_bits());
      });
      break;
    case Type::STRING:
    case Type::BINARY:
      AddValid(values, sums, [&](int64_t row) {
        return HashBytes(As<arrow::BinaryArray>(values).GetView(row), seed);
      });
      break;
    case Type::LIST:
      AddLists(As<arrow::ListArray>(values), seed, sums);
      break;
    default:
      AddValid(values, sums, [&](int64_t row) { return HashBytes(ValueText(values, row), seed); });
  }
}

}  // namespace

std::vector<uint64_t> HashRows(const arrow::RecordBatch& batch) {
  std::vector<uint64_t> sums(batch.num_rows());
  for (int i = 0; i < batch.num_columns(); ++i) {
    AddColumn(*batch.column(i), HashBytes(batch.column_name(i)), sums);
  }
  return sums;
}

std::vector<uint64_t> HashValues(const arrow::Array& values) {
  std::vector<uint64_t> hashes(values.length());
  AddColumn(values, HashBytes(""), hashes);
  return hashes;
}

}  // namespace lakefeed::history
