#pragma once

#include "lakefeed/db/sink/destination.h"

namespace lakefeed::db::sqlserver {

sink::StoredColumn NewColumnFor(const SinkColumn& column, const SinkPlan& plan);

sink::Capacity CapacityOf(const std::string& sql_type);

/// Whether its text is in a code page, which may lack a character.
bool IsNarrowText(const std::string& sql_type);

}  // namespace lakefeed::db::sqlserver
