#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "lakefeed/db/postgres/connection.h"

namespace lakefeed::db::postgres {

struct Slot {
  std::string name;
  bool is_ours = false;  ///< Of pgoutput, and of this database.
  bool broken = false;   ///< The server has discarded what it needs.
  int64_t user_pid = 0;  ///< Zero while nothing reads it.
  int64_t confirmed = 0;
  int64_t lag_bytes = 0;
  int64_t retained_bytes = 0;
};

Result<std::optional<Slot>> FindSlot(Connection& connection, const std::string& name,
                                     const Cancellation& stop);

/// The same, once nothing reads it. A killed reader's server process takes a moment to end.
Result<std::optional<Slot>> FindIdleSlot(Connection& connection, const std::string& name,
                                         const Cancellation& stop);

/// Fails with the setting that keeps the server from decoding its log, if there is one.
Status CheckServerCanLog(Connection& connection, const Cancellation& stop);

/// For `doctor`: whether --detect log would work, and a line on each slot of this database.
Result<Json> DescribeSlots(Connection& connection, const StringMap& parameters,
                           const Cancellation& stop);

}  // namespace lakefeed::db::postgres
