#include "lakefeed/delta/scan/variant_bytes.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <optional>

#include <arrow/extension_type.h>

#include "lakefeed/core/text.h"

namespace lakefeed::delta {
namespace {

using arrow::Type;

enum class Basic : uint8_t { kPrimitive, kShortString, kObject, kArray };

enum class Primitive : uint8_t {
  kNull,
  kTrue,
  kFalse,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kDouble,
  kDecimal4,
  kDecimal8,
  kDecimal16,
  kDate,
  kInstant,
  kWallClock,
  kFloat,
  kBinary,
  kString,
  kTime,
  kInstantNanos,
  kWallClockNanos,
  kUuid,
};

constexpr size_t kMaxShortString = 63;
constexpr size_t kMaxSmallCount = 255;
constexpr int kUuidBytes = 16;

Status Malformed() { return Fail(ErrorKind::kFailed, "a variant is malformed"); }

/// Takes an unsigned number off the front of `bytes`.
Result<uint32_t> Take(std::string_view& bytes, size_t size) {
  if (bytes.size() < size) return Malformed();
  uint32_t number = 0;
  std::memcpy(&number, bytes.data(), size);
  bytes.remove_prefix(size);
  return number;
}

void Put(uint64_t number, size_t size, std::string& out) {
  for (size_t i = 0; i < size; ++i) out += static_cast<char>(number >> (8 * i));
}

size_t SizeFor(size_t number) { return (std::bit_width(number | 1U) + 7) / 8; }

void PutHeader(Basic basic, size_t header, std::string& out) {
  Put((header << 2U) | static_cast<size_t>(basic), 1, out);
}

void PutHeader(Primitive primitive, std::string& out) {
  PutHeader(Basic::kPrimitive, static_cast<size_t>(primitive), out);
}

void PutOffsetsAndValues(const VariantParts& whole, std::string& out) {
  const size_t size = SizeFor(whole.values.size());
  for (const auto& part : whole.parts) Put(part.offset, size, out);
  Put(whole.values.size(), size, out);
  out += whole.values;
}

/// The variant type that has the same bytes as a value of `type`.
std::optional<Primitive> SameBytes(const arrow::DataType& type) {
  switch (type.id()) {
    case Type::INT8:
      return Primitive::kInt8;
    case Type::INT16:
      return Primitive::kInt16;
    case Type::INT32:
      return Primitive::kInt32;
    case Type::INT64:
      return Primitive::kInt64;
    case Type::FLOAT:
      return Primitive::kFloat;
    case Type::DOUBLE:
      return Primitive::kDouble;
    case Type::DATE32:
      return Primitive::kDate;
    default:
      break;
  }
  if (type.Equals(arrow::time64(arrow::TimeUnit::MICRO))) return Primitive::kTime;
  if (type.id() == Type::FIXED_SIZE_BINARY && type.byte_width() == kUuidBytes) {
    return Primitive::kUuid;
  }
  if (type.id() != Type::TIMESTAMP) return std::nullopt;
  const auto unit = As<arrow::TimestampType>(type).unit();
  if (unit == arrow::TimeUnit::NANO) {
    return IsWallClock(type) ? Primitive::kWallClockNanos : Primitive::kInstantNanos;
  }
  if (unit != arrow::TimeUnit::MICRO) return std::nullopt;
  return IsWallClock(type) ? Primitive::kWallClock : Primitive::kInstant;
}

std::string_view BytesAt(const arrow::Array& values, int64_t row) {
  const int width = values.type()->byte_width();
  const char* first = values.data()->GetValues<char>(1, (values.offset() + row) * width);
  return {first, static_cast<size_t>(width)};
}

void PutDecimal(const arrow::Array& values, int64_t row, std::string& out) {
  const auto& type = As<arrow::DecimalType>(*values.type());
  const unsigned doublings = (type.precision() > 9 ? 1 : 0) + (type.precision() > 18 ? 1 : 0);
  PutHeader(Basic::kPrimitive, static_cast<size_t>(Primitive::kDecimal4) + doublings, out);
  Put(type.scale(), 1, out);
  out += BytesAt(values, row).substr(0, sizeof(int32_t) << doublings);
}

void PutText(std::string_view text, bool is_string, std::string& out) {
  if (is_string && text.size() <= kMaxShortString) {
    PutHeader(Basic::kShortString, text.size(), out);
  } else {
    PutHeader(is_string ? Primitive::kString : Primitive::kBinary, out);
    Put(text.size(), sizeof(uint32_t), out);
  }
  out += text;
}

}  // namespace

Result<VariantNames> VariantNames::Read(std::string_view metadata) {
  ARROW_ASSIGN_OR_RAISE(const uint32_t header, Take(metadata, 1));
  if ((header & 0xFU) != 1) {
    return Fail(ErrorKind::kFailed, "a variant has the unknown version {}", header & 0xFU);
  }
  const size_t size = (header >> 6U) + 1;
  ARROW_ASSIGN_OR_RAISE(const size_t count, Take(metadata, size));
  VariantNames names;
  if (count == 0) return names;
  if (metadata.size() < (count + 1) * size) return Malformed();
  const std::string_view text = metadata.substr((count + 1) * size);
  ARROW_ASSIGN_OR_RAISE(uint32_t begin, Take(metadata, size));
  for (uint32_t id = 0; id < count; ++id) {
    ARROW_ASSIGN_OR_RAISE(const uint32_t end, Take(metadata, size));
    if (end < begin || end > text.size()) return Malformed();
    names.ids_.emplace(names.names_.emplace_back(text.substr(begin, end - begin)), id);
    begin = end;
  }
  return names;
}

Result<uint32_t> VariantNames::IdOf(std::string_view name) const {
  if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
  return Fail(ErrorKind::kFailed, "a variant's metadata lacks its field '{}'", Excerpt(name));
}

Result<std::string_view> VariantNames::NameOf(uint32_t id) const {
  if (id >= names_.size()) return Malformed();
  return names_[id];
}

Result<VariantParts> ReadVariantObject(std::string_view value, const VariantNames& names) {
  ARROW_ASSIGN_OR_RAISE(const uint32_t header, Take(value, 1));
  if (static_cast<Basic>(header & 3U) != Basic::kObject) return Malformed();
  const size_t offset_size = ((header >> 2U) & 3U) + 1;
  const size_t id_size = ((header >> 4U) & 3U) + 1;
  ARROW_ASSIGN_OR_RAISE(const uint32_t count, Take(value, (header & 0x40U) != 0 ? 4 : 1));
  VariantParts object;
  for (uint32_t i = 0; i < count; ++i) {
    auto& part = object.parts.emplace_back();
    ARROW_ASSIGN_OR_RAISE(part.id, Take(value, id_size));
    ARROW_ASSIGN_OR_RAISE(part.name, names.NameOf(part.id));
  }
  for (auto& part : object.parts) {
    ARROW_ASSIGN_OR_RAISE(part.offset, Take(value, offset_size));
  }
  ARROW_ASSIGN_OR_RAISE(const uint32_t end, Take(value, offset_size));
  const auto outside = [&](const auto& part) { return part.offset >= end; };
  if (end > value.size() || std::ranges::any_of(object.parts, outside)) return Malformed();
  object.values = value.substr(0, end);
  return object;
}

// The names must be in order, but the values may lie in any.
Status AppendVariantObject(VariantParts object, std::string& out) {
  using Part = VariantParts::Part;
  std::ranges::sort(object.parts, {}, &Part::name);
  if (const auto twice = std::ranges::adjacent_find(object.parts, {}, &Part::name);
      twice != object.parts.end()) {
    return Fail(ErrorKind::kFailed, "a variant has its field '{}' twice", Excerpt(twice->name));
  }
  size_t id_size = 1;
  for (const Part& part : object.parts) id_size = std::max(id_size, SizeFor(part.id));
  const bool large = object.parts.size() > kMaxSmallCount;
  PutHeader(Basic::kObject,
            (large ? 0x10U : 0U) | ((id_size - 1) << 2U) | (SizeFor(object.values.size()) - 1),
            out);
  Put(object.parts.size(), large ? 4 : 1, out);
  for (const Part& part : object.parts) Put(part.id, id_size, out);
  PutOffsetsAndValues(object, out);
  return Status::OK();
}

void AppendVariantArray(const VariantParts& array, std::string& out) {
  const bool large = array.parts.size() > kMaxSmallCount;
  PutHeader(Basic::kArray, (large ? 4U : 0U) | (SizeFor(array.values.size()) - 1), out);
  Put(array.parts.size(), large ? 4 : 1, out);
  PutOffsetsAndValues(array, out);
}

Status AppendVariantPrimitive(const arrow::Array& values, int64_t row, std::string& out) {
  const Type::type id = values.type_id();
  if (id == Type::EXTENSION) {
    return AppendVariantPrimitive(*As<arrow::ExtensionArray>(values).storage(), row, out);
  }
  if (id == Type::BOOL) {
    PutHeader(IsTrue(values, row) ? Primitive::kTrue : Primitive::kFalse, out);
  } else if (id == Type::STRING || id == Type::BINARY) {
    PutText(As<arrow::BinaryArray>(values).GetView(row), id == Type::STRING, out);
  } else if (arrow::is_decimal(id) && id != Type::DECIMAL256) {
    PutDecimal(values, row, out);
  } else if (const auto primitive = SameBytes(*values.type())) {
    PutHeader(*primitive, out);
    out += BytesAt(values, row);
  } else {
    return Fail(ErrorKind::kFailed, "a variant is shredded as {}, which variants cannot hold",
                values.type()->ToString());
  }
  return Status::OK();
}

}  // namespace lakefeed::delta
