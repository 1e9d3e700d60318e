#include "lakefeed/core/plain_type.h"

namespace lakefeed {

TypePtr PlainType(const TypePtr& type) {
  using arrow::Type;
  switch (type->id()) {
    case Type::UINT8:
      return arrow::int16();
    case Type::UINT16:
      return arrow::int32();
    case Type::UINT32:
      return arrow::int64();
    case Type::UINT64:
      return arrow::decimal128(20, 0);
    case Type::HALF_FLOAT:
      return arrow::float32();
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return arrow::utf8();
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return arrow::binary();
    case Type::DATE64:
      return arrow::date32();
    case Type::TIMESTAMP:
      return IsWallClock(*type) ? WallClockType() : InstantType();
    default:
      return type;
  }
}

}  // namespace lakefeed
