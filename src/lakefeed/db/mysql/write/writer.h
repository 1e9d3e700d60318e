#pragma once

#include <memory>
#include <string>

#include "lakefeed/db/mysql/connection.h"
#include "lakefeed/db/sink/destination.h"

namespace lakefeed::db::mysql {

/// Runs a statement, and fails if the server says that it altered a value.
Result<Rows> RunStrictly(Connection& connection, const std::string& sql, const Cancellation& stop);

/// Writes statements of many rows, for a session in which a backslash is no escape. `target` is the
/// table with its list of columns.
std::unique_ptr<sink::RowWriter> MakeWriter(Connection& connection, const std::string& target,
                                            sink::Columns columns, size_t max_packet_bytes,
                                            const Cancellation& stop);

}  // namespace lakefeed::db::mysql
