#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "lakefeed/db/sink/destination.h"
#include "lakefeed/db/sqlite/database.h"

namespace lakefeed::db::sqlite {

constexpr int kDigitsOfReal = 15;

/// What a column turns values into. It is the `type_id` of a StoredColumn.
enum Affinity : uint8_t { kAsGiven, kText, kNumeric, kReal };

Affinity AffinityOf(std::string_view declared);

/// As Python's sqlite3 module writes it, so that keys match those that it wrote.
std::string TimestampText(int64_t micros, bool is_zoned);

/// `target` is the table with its list of columns.
std::unique_ptr<sink::RowWriter> MakeWriter(const Database& database, std::string target,
                                            sink::Columns columns, const Cancellation& stop);

}  // namespace lakefeed::db::sqlite
