#include "lakefeed/core/key_codec.h"

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "lakefeed/core/text.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/core/varint.h"

namespace lakefeed {
namespace {

using arrow::Type;

uint64_t ZigZag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1U) ^ static_cast<uint64_t>(value >> 63);
}

int64_t UnZigZag(uint64_t value) {
  return static_cast<int64_t>((value >> 1U) ^ (0 - (value & 1U)));
}

// SQL engines group all NaNs together, and -0.0 with 0.0.
uint64_t FloatBits(double value) {
  if (std::isnan(value)) value = std::numeric_limits<double>::quiet_NaN();
  return std::bit_cast<uint64_t>(value == 0 ? 0.0 : value);
}

/// No less than the bytes that Encode writes for all of `values`.
size_t MaxEncodedBytes(const arrow::Array& values) {
  constexpr size_t kPerValue = 1 + (2 * sizeof(uint64_t));
  size_t bytes = kPerValue * values.length();
  if (arrow::is_binary_like(values.type_id())) {
    bytes += As<arrow::BinaryArray>(values).total_values_length();
  } else if (values.type_id() == Type::LIST) {
    bytes += MaxEncodedBytes(*As<arrow::ListArray>(values).values());
  }
  return bytes;
}

char* Encode(const arrow::Array& values, int64_t row, char* out) {
  const bool valid = values.IsValid(row);
  *out++ = valid ? 1 : 0;
  if (!valid) return out;
  const arrow::ArrayData& data = *values.data();
  switch (values.type_id()) {
    case Type::BOOL:
      return PutVarint(out, As<arrow::BooleanArray>(values).Value(row) ? 1 : 0);
    case Type::INT8:
      return PutVarint(out, ZigZag(data.GetValues<int8_t>(1)[row]));
    case Type::INT16:
      return PutVarint(out, ZigZag(data.GetValues<int16_t>(1)[row]));
    case Type::INT32:
    case Type::DATE32:
      return PutVarint(out, ZigZag(data.GetValues<int32_t>(1)[row]));
    case Type::INT64:
    case Type::TIMESTAMP:
      return PutVarint(out, ZigZag(data.GetValues<int64_t>(1)[row]));
    case Type::FLOAT:
      return PutWord(out, FloatBits(data.GetValues<float>(1)[row]));
    case Type::DOUBLE:
      return PutWord(out, FloatBits(data.GetValues<double>(1)[row]));
    case Type::DECIMAL128: {
      const arrow::Decimal128 value(As<arrow::Decimal128Array>(values).GetValue(row));
      return PutWord(PutWord(out, value.high_bits()), value.low_bits());
    }
    case Type::STRING:
    case Type::BINARY:
      return PutBytes(out, As<arrow::BinaryArray>(values).GetView(row));
    case Type::LIST: {
      const auto& lists = As<arrow::ListArray>(values);
      out = PutVarint(out, lists.value_length(row));
      for (int64_t i = lists.value_offset(row); i < lists.value_offset(row + 1); ++i) {
        out = Encode(*lists.values(), i, out);
      }
      return out;
    }
    default:
      return out;  // No source gives a key of another type.
  }
}

template <typename Builder>
Status AppendInteger(const char*& in, arrow::ArrayBuilder& out) {
  return static_cast<Builder&>(out).Append(
      static_cast<Builder::value_type>(UnZigZag(TakeVarint(in))));
}

Status Decode(const char*& in, const arrow::DataType& type, arrow::ArrayBuilder& out) {
  if (*in++ == 0) return out.AppendNull();
  switch (type.id()) {
    case Type::BOOL:
      return static_cast<arrow::BooleanBuilder&>(out).Append(TakeVarint(in) != 0);
    case Type::INT8:
      return AppendInteger<arrow::Int8Builder>(in, out);
    case Type::INT16:
      return AppendInteger<arrow::Int16Builder>(in, out);
    case Type::INT32:
      return AppendInteger<arrow::Int32Builder>(in, out);
    case Type::DATE32:
      return AppendInteger<arrow::Date32Builder>(in, out);
    case Type::INT64:
      return AppendInteger<arrow::Int64Builder>(in, out);
    case Type::TIMESTAMP:
      return AppendInteger<arrow::TimestampBuilder>(in, out);
    case Type::FLOAT:
      return static_cast<arrow::FloatBuilder&>(out).Append(
          static_cast<float>(std::bit_cast<double>(TakeWord(in))));
    case Type::DOUBLE:
      return static_cast<arrow::DoubleBuilder&>(out).Append(std::bit_cast<double>(TakeWord(in)));
    case Type::DECIMAL128: {
      const auto high = static_cast<int64_t>(TakeWord(in));
      return static_cast<arrow::Decimal128Builder&>(out).Append(
          arrow::Decimal128(high, TakeWord(in)));
    }
    case Type::STRING:
    case Type::BINARY:
      return static_cast<arrow::BinaryBuilder&>(out).Append(TakeBytes(in));
    case Type::LIST: {
      auto& lists = static_cast<arrow::ListBuilder&>(out);
      ARROW_RETURN_NOT_OK(lists.Append());
      for (uint64_t left = TakeVarint(in); left > 0; --left) {
        ARROW_RETURN_NOT_OK(Decode(in, *type.field(0)->type(), *lists.value_builder()));
      }
      return Status::OK();
    }
    default:
      return Fail(ErrorKind::kUsage, "a key cannot have the type {}", type.ToString());
  }
}

}  // namespace

EncodedKeys::EncodedKeys(const arrow::ArrayVector& columns, int64_t rows) {
  size_t capacity = 0;
  for (const ArrayPtr& column : columns) capacity += MaxEncodedBytes(*column);
  bytes_.resize(capacity);
  ends_.resize(rows);
  char* out = bytes_.data();
  const auto encode_integers = [&](const auto* values) {
    for (int64_t row = 0; row < rows; ++row) {
      *out++ = 1;
      out = PutVarint(out, ZigZag(values[row]));
      ends_[row] = out - bytes_.data();
    }
  };
  // The commonest keys get a loop of their own.
  const bool plain = columns.size() == 1 && columns[0]->null_count() == 0;
  if (plain && columns[0]->type_id() == Type::INT64) {
    encode_integers(columns[0]->data()->GetValues<int64_t>(1));
    return;
  }
  if (plain && columns[0]->type_id() == Type::INT32) {
    encode_integers(columns[0]->data()->GetValues<int32_t>(1));
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (const ArrayPtr& column : columns) out = Encode(*column, row, out);
    ends_[row] = out - bytes_.data();
  }
}

Result<BatchPtr> DecodeKeys(std::span<const std::string> keys, const SchemaPtr& fields) {
  ARROW_ASSIGN_OR_RAISE(const auto batch,
                        arrow::RecordBatchBuilder::Make(fields, arrow::default_memory_pool()));
  for (const std::string& key : keys) {
    const char* in = key.data();
    for (int i = 0; i < fields->num_fields(); ++i) {
      ARROW_RETURN_NOT_OK(Decode(in, *fields->field(i)->type(), *batch->GetField(i)));
    }
  }
  return batch->Flush();
}

int64_t LeadingInteger(std::string_view key) {
  if (key.front() == 0) return 0;
  const char* in = &key[1];
  return UnZigZag(TakeVarint(in));
}

std::string DescribeKey(const arrow::RecordBatch& keys, int64_t row) {
  Names parts;
  for (int i = 0; i < keys.num_columns(); ++i) {
    parts.push_back(keys.column_name(i) + "=" + ValueExcerpt(*keys.column(i), row));
  }
  return Join(parts);
}

}  // namespace lakefeed
