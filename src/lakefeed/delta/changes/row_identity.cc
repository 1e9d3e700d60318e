#include "lakefeed/delta/changes/row_identity.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>

#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "lakefeed/core/hash.h"

namespace lakefeed::delta {
namespace {

using arrow::ArrayData;
using arrow::Type;
using Hashes = std::span<uint64_t>;

constexpr uint64_t kNullWord = 0x9E3779B97F4A7C15ULL;

/// One value of a column.
struct At {
  const ArrayData& data;
  int64_t row;

  bool IsValid() const {
    if (data.buffers.empty() || !data.buffers[0]) return data.type->id() != Type::NA;
    return arrow::bit_util::GetBit(data.buffers[0]->data(), data.offset + row);
  }
  bool Bit() const { return arrow::bit_util::GetBit(data.buffers[1]->data(), data.offset + row); }
  const int32_t* Offsets() const { return data.GetValues<int32_t>(1) + row; }

  /// Of this value and the `count` - 1 after it.
  std::string_view Fixed(int64_t count) const {
    const int64_t width = data.type->byte_width();
    return {data.GetValues<char>(1, (data.offset + row) * width),
            static_cast<size_t>(count * width)};
  }
  std::string_view Text(int64_t count) const {
    return {data.GetValues<char>(2, Offsets()[0]),
            static_cast<size_t>(Offsets()[count] - Offsets()[0])};
  }

  template <typename Float>
  uint64_t FloatWord() const {
    const double value = data.GetValues<Float>(1)[row];
    return std::bit_cast<uint64_t>(std::isnan(value) ? std::numeric_limits<double>::quiet_NaN()
                                                     : value);
  }

  At Field(size_t index) const { return {*data.child_data[index], data.offset + row}; }
  At Element(int64_t index) const { return {*data.child_data[0], Offsets()[0] + index}; }
  int64_t Elements() const { return Offsets()[1] - Offsets()[0]; }
};

/// Folds `word(value)` into each hash, for the values from `first` on.
template <typename Word>
void Fold(At first, Hashes hashes, const Word& word) {
  const bool nulls = first.data.GetNullCount() > 0;
  for (int64_t i = 0; i < std::ssize(hashes); ++i) {
    const At value{first.data, first.row + i};
    hashes[i] = HashWord(hashes[i] + (nulls && !value.IsValid() ? kNullWord : word(value)));
  }
}

template <typename Integer>
void FoldIntegers(At first, Hashes hashes) {
  const auto* values = first.data.GetValues<Integer>(1);
  Fold(first, hashes, [&](At value) -> uint64_t { return values[value.row]; });
}

void FoldColumn(At first, Hashes hashes);

void FoldStructs(At first, Hashes hashes) {
  std::vector<uint64_t> inner(hashes.size());
  for (size_t i = 0; i < first.data.child_data.size(); ++i) FoldColumn(first.Field(i), inner);
  Fold(first, hashes, [&](At value) { return inner[value.row - first.row]; });
}

void FoldLists(At first, Hashes hashes, bool ordered) {
  const int32_t* offsets = first.Offsets();
  std::vector<uint64_t> inner(offsets[hashes.size()] - offsets[0]);
  if (!inner.empty()) FoldColumn(first.Element(0), inner);
  Fold(first, hashes, [&](At value) {
    uint64_t word = value.Elements();
    for (const uint64_t element :
         std::span(inner).subspan(value.Offsets()[0] - offsets[0], value.Elements())) {
      word = (ordered ? HashWord(word) : word) + element;
    }
    return word;
  });
}

void FoldColumn(At first, Hashes hashes) {
  const Type::type id = first.data.type->id();
  const int width = first.data.type->byte_width();
  if (id == Type::NA) return;
  if (id == Type::BOOL) {
    Fold(first, hashes, [](At value) -> uint64_t { return value.Bit() ? 1 : 0; });
  } else if (id == Type::FLOAT) {
    Fold(first, hashes, [](At value) { return value.FloatWord<float>(); });
  } else if (id == Type::DOUBLE) {
    Fold(first, hashes, [](At value) { return value.FloatWord<double>(); });
  } else if (arrow::is_binary_like(id)) {
    Fold(first, hashes, [](At value) { return HashBytes(value.Text(1)); });
  } else if (id == Type::STRUCT) {
    FoldStructs(first, hashes);
  } else if (id == Type::LIST || id == Type::MAP) {
    FoldLists(first, hashes, id == Type::LIST);
  } else if (width == sizeof(uint64_t)) {
    FoldIntegers<uint64_t>(first, hashes);
  } else if (width == sizeof(uint32_t)) {
    FoldIntegers<uint32_t>(first, hashes);
  } else {
    Fold(first, hashes, [](At value) { return HashBytes(value.Fixed(1)); });
  }
}

bool SameValue(At left, At right);

bool SameElements(At left, At right, bool ordered) {
  const int64_t count = left.Elements();
  if (count != right.Elements()) return false;
  int64_t same = 0;
  while (same < count && SameValue(left.Element(same), right.Element(same))) ++same;
  if (same == count || ordered) return same == count;
  std::vector<int64_t> unpaired;
  for (int64_t i = same; i < count; ++i) unpaired.push_back(i);
  for (int64_t i = same; i < count; ++i) {
    const auto twin = std::ranges::find_if(
        unpaired, [&](int64_t other) { return SameValue(left.Element(i), right.Element(other)); });
    if (twin == unpaired.end()) return false;
    unpaired.erase(twin);
  }
  return true;
}

bool SameValue(At left, At right) {
  if (!left.IsValid() || !right.IsValid()) return left.IsValid() == right.IsValid();
  const Type::type id = left.data.type->id();
  if (id == Type::BOOL) return left.Bit() == right.Bit();
  if (id == Type::FLOAT) return left.FloatWord<float>() == right.FloatWord<float>();
  if (id == Type::DOUBLE) return left.FloatWord<double>() == right.FloatWord<double>();
  if (arrow::is_binary_like(id)) return left.Text(1) == right.Text(1);
  if (id == Type::LIST || id == Type::MAP) return SameElements(left, right, id == Type::LIST);
  if (id != Type::STRUCT) return left.Fixed(1) == right.Fixed(1);
  for (size_t i = 0; i < left.data.child_data.size(); ++i) {
    if (!SameValue(left.Field(i), right.Field(i))) return false;
  }
  return true;
}

bool SameBits(At left, At right, int buffer, int64_t count) {
  return arrow::internal::BitmapEquals(
      left.data.buffers[buffer]->data(), left.data.offset + left.row,
      right.data.buffers[buffer]->data(), right.data.offset + right.row, count);
}

bool SameLengths(At left, At right, int64_t count) {
  const int32_t* one = left.Offsets();
  const int32_t* other = right.Offsets();
  const int32_t shift = other[0] - one[0];
  uint32_t differences = 0;
  for (int64_t i = 1; i <= count; ++i)
    differences |= static_cast<uint32_t>(other[i] - one[i]) ^ static_cast<uint32_t>(shift);
  return differences == 0;
}

bool AllValid(At first, int64_t count) {
  return first.data.GetNullCount() == 0 ||
         arrow::internal::CountSetBits(first.data.buffers[0]->data(), first.data.offset + first.row,
                                       count) == count;
}

/// A quick test that `count` values are the same. It can fail for values that are.
bool SameBytes(At left, At right, int64_t count) {
  const Type::type id = left.data.type->id();
  if (id == Type::NA || count == 0) return true;
  const bool same_nulls = left.data.GetNullCount() > 0 && right.data.GetNullCount() > 0
                              ? SameBits(left, right, 0, count)
                              : AllValid(left, count) && AllValid(right, count);
  if (!same_nulls) return false;
  if (id == Type::BOOL) return SameBits(left, right, 1, count);
  if (arrow::is_binary_like(id))
    return SameLengths(left, right, count) && left.Text(count) == right.Text(count);
  if (id == Type::LIST || id == Type::MAP) {
    return SameLengths(left, right, count) &&
           SameBytes(left.Element(0), right.Element(0), left.Offsets()[count] - left.Offsets()[0]);
  }
  if (id != Type::STRUCT) return left.Fixed(count) == right.Fixed(count);
  for (size_t i = 0; i < left.data.child_data.size(); ++i) {
    if (!SameBytes(left.Field(i), right.Field(i), count)) return false;
  }
  return true;
}

}  // namespace

std::vector<uint64_t> HashRows(const arrow::RecordBatch& rows) {
  std::vector<uint64_t> hashes(rows.num_rows());
  if (hashes.empty()) return hashes;
  for (const auto& column : rows.column_data()) FoldColumn({*column, 0}, hashes);
  return hashes;
}

bool SameRow(const arrow::RecordBatch& left, int64_t left_row, const arrow::RecordBatch& right,
             int64_t right_row) {
  return std::ranges::equal(left.column_data(), right.column_data(),
                            [&](const auto& one, const auto& other) {
                              return SameValue({*one, left_row}, {*other, right_row});
                            });
}

// The steps grow, so that neither a short run nor a long one costs much more than its length.
int64_t SameRun(const arrow::RecordBatch& left, int64_t left_row, const arrow::RecordBatch& right,
                int64_t right_row) {
  constexpr int64_t kLongestStep = 2048;
  int64_t limit = std::min(left.num_rows() - left_row, right.num_rows() - right_row);
  int64_t run = 0;
  for (int64_t step = 8; run < limit; step = std::min(4 * step, kLongestStep)) {
    for (int column = 0; column < left.num_columns(); ++column) {
      const ArrayData& one = *left.column_data()[column];
      const ArrayData& other = *right.column_data()[column];
      const int64_t end = std::min(limit, run + step);
      if (SameBytes({one, left_row + run}, {other, right_row + run}, end - run)) continue;
      int64_t same = run;
      while (same < end && SameValue({one, left_row + same}, {other, right_row + same})) ++same;
      if (same < end) limit = same;
    }
    run = std::min(limit, run + step);
  }
  return run;
}

}  // namespace lakefeed::delta
