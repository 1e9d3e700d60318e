#pragma once

#include <memory>
#include <string>

#include "lakefeed/db/change_log.h"

namespace lakefeed::db::postgres {

/// Logical replication through pgoutput. The slot and its publication share one name.
Result<std::unique_ptr<ChangeLog>> OpenLog(const std::string& locator, const std::string& slot,
                                           const Cancellation& cancellation);

}  // namespace lakefeed::db::postgres
