#include <array>
#include <bit>

#include "lakefeed/db/postgres/parsers.h"
#include "lakefeed/db/postgres/write/columns.h"
#include "lakefeed/db/postgres/write/encoder.h"
#include "lakefeed/db/sink/digits.h"
#include "lakefeed/db/sink/fit.h"

namespace lakefeed::db::postgres {
namespace {

using arrow::Type;

constexpr uint16_t kNegative = 0x4000;
constexpr int kGroup = 10'000;
constexpr size_t kMaxNumericText = 16'000;
// No cell takes more than this, and the bytes of its text.
constexpr size_t kCellOverhead = 48;

template <typename T>
char* Store(char* out, T value) {
  value = arrow::bit_util::ToBigEndian(value);
  std::memcpy(out, &value, sizeof(T));
  return out + sizeof(T);
}

// Each of these writes one cell with its length and gives its end, or null if the value is bad.
using Put = char* (*)(const arrow::Array& values, int64_t row, char* out);

template <typename Array, typename Bits, int64_t kOffset = 0>
char* PutNumber(const arrow::Array& values, int64_t row, char* out) {
  const auto bits = std::bit_cast<Bits>(As<Array>(values).Value(row));
  return Store(Store<int32_t>(out, sizeof(Bits)), static_cast<Bits>(bits - kOffset));
}

char* PutBool(const arrow::Array& values, int64_t row, char* out) {
  return Store<uint8_t>(Store<int32_t>(out, 1), As<arrow::BooleanArray>(values).Value(row) ? 1 : 0);
}

// jsonb begins with the number of its format.
template <int kVersionBytes>
char* PutBytes(const arrow::Array& values, int64_t row, char* out) {
  const std::string_view bytes = As<arrow::BinaryArray>(values).GetView(row);
  out = Store(out, static_cast<int32_t>(bytes.size() + kVersionBytes));
  return std::ranges::copy(bytes, std::fill_n(out, kVersionBytes, 1)).out;
}

constexpr auto kHexValues = [] {
  std::array<uint8_t, 256> values{};
  values.fill(0xFF);
  for (uint8_t i = 0; i < 16; ++i)
    values["0123456789abcdef"[i]] = values["0123456789ABCDEF"[i]] = i;
  return values;
}();

char* PutUuid(const arrow::Array& values, int64_t row, char* out) {
  constexpr std::array<uint8_t, 16> kPlaces = {0,  2,  4,  6,  9,  11, 14, 16,
                                               19, 21, 24, 26, 28, 30, 32, 34};
  std::string_view text = As<arrow::StringArray>(values).GetView(row);
  if (text.starts_with('{') && text.ends_with('}')) text = text.substr(1, text.size() - 2);
  const bool dashed =
      text.size() == 36 && text[8] == '-' && text[13] == '-' && text[18] == '-' && text[23] == '-';
  if (!dashed && text.size() != 32) return nullptr;
  out = Store<int32_t>(out, 16);
  unsigned seen = 0;
  for (size_t i = 0; i < kPlaces.size(); ++i) {
    const size_t at = dashed ? kPlaces[i] : 2 * i;
    const unsigned high = kHexValues[static_cast<uint8_t>(text[at])];
    const unsigned low = kHexValues[static_cast<uint8_t>(text[at + 1])];
    seen |= high | low;
    out[i] = static_cast<char>((high << 4U) | low);
  }
  return seen < 16 ? out + 16 : nullptr;
}

/// A numeric has groups of four digits, which may begin and end with zeros.
char* PutNumericHeader(char* out, int groups, int fraction_groups, uint16_t sign, int scale) {
  out = Store<int32_t>(out, 8 + (2 * groups));
  out = Store(out, static_cast<int16_t>(groups));
  out = Store(out, static_cast<int16_t>(groups - fraction_groups - 1));
  return Store(Store(out, sign), static_cast<int16_t>(scale));
}

template <typename Integer>
char* PutUnscaled(Integer magnitude, bool negative, int scale, char* out) {
  std::array<int16_t, 12> groups;  // The last first.
  int count = 0;
  if (const int odd = scale % 4; odd != 0) {
    const auto unit = static_cast<Integer>(kPowersOfTen[odd]);
    groups[count++] = static_cast<int16_t>((magnitude % unit) * (kGroup / unit));
    magnitude /= unit;
  }
  for (; magnitude != 0; magnitude /= kGroup)
    groups[count++] = static_cast<int16_t>(magnitude % kGroup);
  out = PutNumericHeader(out, count, (scale + 3) / 4, negative ? kNegative : 0, scale);
  for (int i = count - 1; i >= 0; --i) out = Store(out, groups[i]);
  return out;
}

char* PutDecimal(const arrow::Array& values, int64_t row, char* out) {
  Int128 unscaled = 0;
  std::memcpy(&unscaled, As<arrow::Decimal128Array>(values).GetValue(row), sizeof unscaled);
  const int scale = As<arrow::Decimal128Type>(*values.type()).scale();
  const Int128 magnitude = unscaled < 0 ? -unscaled : unscaled;
  if ((magnitude >> 64) != 0) return PutUnscaled(magnitude, unscaled < 0, scale, out);
  return PutUnscaled(static_cast<uint64_t>(magnitude), unscaled < 0, scale, out);
}

// Fit has left only plain digits, and the three names.
char* PutNumericText(const arrow::Array& values, int64_t row, char* out) {
  std::string_view text = As<arrow::StringArray>(values).GetView(row);
  if (text == "NaN") return PutNumericHeader(out, 0, -1, 0xC000, 0);
  if (text.ends_with("Infinity"))
    return PutNumericHeader(out, 0, -1, text[0] == '-' ? 0xF000 : 0xD000, 0);
  const bool negative = text.starts_with('-');
  if (negative) text.remove_prefix(1);
  const size_t point = std::min(text.find('.'), text.size());
  const size_t scale = text.size() - std::min(point + 1, text.size());
  if (scale > kMaxNumericText || point > 8 * kMaxNumericText) return nullptr;
  const auto whole_groups = static_cast<int>((point + 3) / 4);
  const auto fraction_groups = static_cast<int>((scale + 3) / 4);
  out = PutNumericHeader(out, whole_groups + fraction_groups, fraction_groups,
                         negative ? kNegative : 0, static_cast<int>(scale));
  int group = 0;
  size_t filled = (4 - (point % 4)) % 4;
  for (const char digit : text) {
    if (digit == '.') continue;
    group = (group * 10) + (digit - '0');
    filled = (filled + 1) % 4;
    if (filled == 0) out = Store(out, static_cast<int16_t>(std::exchange(group, 0)));
  }
  return filled == 0 ? out : Store(out, static_cast<int16_t>(group * kPowersOfTen[4 - filled]));
}

/// Takes a number of one or two digits from `rest`, with the mark after it.
std::optional<int64_t> TakeTimeField(std::string_view& rest, char mark) {
  const size_t end = std::min(rest.find(mark), rest.size());
  const auto field = end <= 2 ? ParseNumber<int64_t>(rest.substr(0, end)) : std::nullopt;
  rest.remove_prefix(std::min(end + 1, rest.size()));
  return field;
}

// Fit has left only digits, colons and points, and no seventh decimal but zero.
char* PutTime(const arrow::Array& values, int64_t row, char* out) {
  std::string_view rest = As<arrow::StringArray>(values).GetView(row);
  const auto hours = TakeTimeField(rest, ':');
  const auto minutes = TakeTimeField(rest, ':');
  const auto seconds = rest.empty() ? 0 : TakeTimeField(rest, '.');
  if (!hours || !minutes || !seconds || *minutes > 59 || *seconds > 59) return nullptr;
  if (!rest.empty() && !sink::IsDigits(rest)) return nullptr;
  int64_t micros = (*hours * 3600) + (*minutes * 60) + *seconds;
  for (size_t i = 0; i < 6; ++i) micros = (micros * 10) + (i < rest.size() ? rest[i] - '0' : 0);
  return micros > kMicrosPerDay ? nullptr : Store(Store<int32_t>(out, 8), micros);
}

Put PutText(uint32_t type) {
  switch (type) {
    case oid::kText:
    case oid::kVarchar:
    case oid::kBpchar:
    case oid::kName:
    case oid::kJson:
      return PutBytes<0>;
    case oid::kJsonb:
      return PutBytes<1>;
    case oid::kTime:
      return PutTime;
    case oid::kUuid:
      return PutUuid;
    case oid::kNumeric:
      return PutNumericText;
    default:
      return nullptr;
  }
}

Put PutScalar(const sink::StoredColumn& column, const arrow::Array& values) {
  switch (values.type_id()) {
    case Type::BOOL:
      return PutBool;
    case Type::INT16:
      return PutNumber<arrow::Int16Array, uint16_t>;
    case Type::INT32:
      return PutNumber<arrow::Int32Array, uint32_t>;
    case Type::INT64:
      return PutNumber<arrow::Int64Array, uint64_t>;
    case Type::FLOAT:
      return PutNumber<arrow::FloatArray, uint32_t>;
    case Type::DOUBLE:
      return PutNumber<arrow::DoubleArray, uint64_t>;
    case Type::DATE32:
      return PutNumber<arrow::Date32Array, uint32_t, kEpochGapDays>;
    case Type::TIMESTAMP:
      return PutNumber<arrow::TimestampArray, uint64_t, kEpochGapDays * kMicrosPerDay>;
    case Type::DECIMAL128:
      return column.type_id == oid::kNumeric ? PutDecimal : nullptr;
    case Type::BINARY:
      return PutBytes<0>;
    case Type::STRING:
      return PutText(column.type_id);
    default:
      return nullptr;
  }
}

/// For a list, that of its elements.
Put PutFor(const sink::StoredColumn& column, const arrow::Array& values) {
  if (values.type_id() != Type::LIST)
    return column.holds.is_array ? nullptr : PutScalar(column, values);
  return PutScalar(column, *As<arrow::ListArray>(values).values());
}

char* PutCell(Put put, const arrow::Array& values, int64_t row, char* out) {
  return values.IsNull(row) ? Store<int32_t>(out, -1) : put(values, row, out);
}

// The dimensions, a flag for NULLs that the server works out anew, the type, and the bounds.
char* PutArray(Put put, uint32_t element_type, const arrow::ListArray& lists, int64_t row,
               char* out) {
  if (lists.IsNull(row)) return Store<int32_t>(out, -1);
  char* end = out + sizeof(int32_t);
  for (const uint32_t word :
       {1U, 0U, element_type, static_cast<uint32_t>(lists.value_length(row)), 1U}) {
    end = Store(end, word);
  }
  for (int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
    end = PutCell(put, *lists.values(), i, end);
    if (end == nullptr) return nullptr;
  }
  Store(out, static_cast<int32_t>(end - out - sizeof(int32_t)));
  return end;
}

size_t RoomForElements(const arrow::ListArray& lists, int64_t row) {
  const size_t cells = kCellOverhead * lists.value_length(row);
  if (!arrow::is_binary_like(lists.value_type()->id())) return cells;
  const auto& texts = As<arrow::BinaryArray>(*lists.values());
  return cells + texts.value_offset(lists.value_offset(row + 1)) -
         texts.value_offset(lists.value_offset(row));
}

}  // namespace

bool HasBinaryForm(const sink::Columns& columns, const arrow::ArrayVector& values) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (PutFor(columns[i], *values[i]) == nullptr) return false;
  }
  return true;
}

Result<int64_t> EncodeBinary(const sink::Columns& columns, const arrow::ArrayVector& values,
                             int64_t row, size_t enough, std::string& out) {
  std::vector<Put> puts;
  std::vector<const arrow::BinaryArray*> texts;
  std::vector<const arrow::ListArray*> lists;
  for (size_t i = 0; i < values.size(); ++i) {
    if (columns[i].holds.is_array) lists.push_back(&As<arrow::ListArray>(*values[i]));
    puts.push_back(PutFor(columns[i], *values[i]));
    if (arrow::is_binary_like(values[i]->type_id()))
      texts.push_back(&As<arrow::BinaryArray>(*values[i]));
  }
  size_t size = out.size();
  out.resize(std::max(size, enough));
  for (const int64_t rows = values[0]->length(); row < rows && size < enough; ++row) {
    size_t room = kCellOverhead * values.size();
    for (const arrow::BinaryArray* text : texts) room += text->value_length(row);
    for (const arrow::ListArray* list : lists) room += RoomForElements(*list, row);
    if (size + room > out.size()) out.resize(size + room);
    char* end = Store(&out[size], static_cast<int16_t>(values.size()));
    for (size_t i = 0; i < values.size(); ++i) {
      end = columns[i].holds.is_array ? PutArray(puts[i], columns[i].element_id,
                                                 As<arrow::ListArray>(*values[i]), row, end)
                                      : PutCell(puts[i], *values[i], row, end);
      if (end == nullptr) return sink::Refusal(columns[i], *values[i], row);
    }
    size = end - out.data();
  }
  out.resize(size);
  return row;
}

}  // namespace lakefeed::db::postgres
