#pragma once

#include "lakefeed/db/sink/destination.h"

namespace lakefeed::db::mysql {

/// The longest key that InnoDB can index.
constexpr int kMaxKeyBytes = 3072;

sink::StoredColumn NewColumnFor(const SinkColumn& column, const SinkPlan& plan, bool is_mariadb);

sink::Capacity CapacityOf(const std::string& sql_type);

}  // namespace lakefeed::db::mysql
