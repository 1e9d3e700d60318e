#pragma once

#include <memory>

#include "lakefeed/core/json.h"
#include "lakefeed/db/odbc/connection.h"

namespace lakefeed::db::sqlserver {

/// Logs in through the best installed driver, asking anew for a password or a token, and sets the
/// session up for reading.
Result<std::unique_ptr<odbc::Connection>> Connect(StringMap settings, const Cancellation& stop);

/// The same from `pool`, which may be null. Transaction, database and the options that Connect sets
/// are restored afterwards; the borrower must drop its temporary tables.
Result<Borrowed<odbc::Connection>> Borrow(const StringMap& settings,
                                          const std::shared_ptr<Pool>& pool,
                                          const Cancellation& stop);

}  // namespace lakefeed::db::sqlserver
