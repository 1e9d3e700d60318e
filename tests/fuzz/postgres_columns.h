#pragma once

#include <vector>

#include "lakefeed/db/postgres/types.h"
#include "lakefeed/db/postgres/wire.h"

namespace lakefeed::fuzz {

/// Takes the types of a table's columns off the input: up to eight letters, and a line break. The
/// letters from 'a' on are the types below, and their capitals are arrays of them.
inline std::vector<db::postgres::PgType> TakeColumns(db::postgres::WireReader& in) {
  using enum db::postgres::Wire;
  static const std::vector<std::pair<db::postgres::Wire, TypePtr>> kTypes = {
      {kBool, arrow::boolean()},
      {kInt2, arrow::int16()},
      {kInt4, arrow::int32()},
      {kInt8, arrow::int64()},
      {kOid, arrow::int64()},
      {kFloat4, arrow::float32()},
      {kFloat8, arrow::float64()},
      {kNumeric, arrow::decimal128(3, 1)},
      {kNumeric, arrow::decimal128(18, 2)},
      {kNumeric, arrow::decimal128(38, 18)},
      {kMoney, arrow::decimal128(19, 2)},
      {kDate, arrow::date32()},
      {kTimestamp, InstantType()},
      {kText, arrow::utf8()},
      {kBytes, arrow::binary()},
      {kUuid, arrow::utf8()},
      {kJsonb, arrow::utf8()}};
  std::vector<db::postgres::PgType> columns;
  do {
    const auto letter = in.Number<uint8_t>();
    const auto& [wire, type] = kTypes[(letter - 1U) % 32 % kTypes.size()];
    columns.push_back({.wire = wire, .is_array = letter < 'a', .scalar = type});
  } while (columns.size() < 8 && !in.rest().starts_with('\n'));
  in.Bytes(1);
  return columns;
}

}  // namespace lakefeed::fuzz
