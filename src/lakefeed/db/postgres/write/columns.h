#pragma once

#include <cstdint>

#include "lakefeed/db/postgres/connection.h"
#include "lakefeed/db/sink/destination.h"

namespace lakefeed::db::postgres {

/// The OIDs of built-in types, which are the same in every version.
namespace oid {
constexpr uint32_t kBool = 16;
constexpr uint32_t kBytea = 17;
constexpr uint32_t kChar = 18;
constexpr uint32_t kName = 19;
constexpr uint32_t kInt8 = 20;
constexpr uint32_t kInt2 = 21;
constexpr uint32_t kInt4 = 23;
constexpr uint32_t kText = 25;
constexpr uint32_t kJson = 114;
constexpr uint32_t kFloat4 = 700;
constexpr uint32_t kFloat8 = 701;
constexpr uint32_t kMoney = 790;
constexpr uint32_t kBpchar = 1042;
constexpr uint32_t kVarchar = 1043;
constexpr uint32_t kDate = 1082;
constexpr uint32_t kTime = 1083;
constexpr uint32_t kTimestamp = 1114;
constexpr uint32_t kTimestampTz = 1184;
constexpr uint32_t kInterval = 1186;
constexpr uint32_t kTimeTz = 1266;
constexpr uint32_t kNumeric = 1700;
constexpr uint32_t kUuid = 2950;
constexpr uint32_t kJsonb = 3802;
}  // namespace oid

std::string NewColumnType(const SinkColumn& column, const SinkPlan& plan);

/// Sets each column's capacity, and its `type_id` to the OID of its base type or elements. An enum
/// counts as text.
Status MeasureColumns(Connection& connection, sink::Columns& columns, int money_scale,
                      const Cancellation& stop);

}  // namespace lakefeed::db::postgres
