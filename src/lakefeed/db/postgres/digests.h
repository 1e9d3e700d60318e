#pragma once

#include <optional>
#include <string>

#include "lakefeed/db/postgres/catalog.h"

namespace lakefeed::db::postgres {

/// Source::DigestRanges over the rows that `from`, a FROM clause with its WHERE, selects.
Result<std::optional<RangeDigests>> QueryDigests(Connection& connection,
                                                 const Description& description, XidRange xids,
                                                 const std::string& from,
                                                 const DigestRequest& request,
                                                 const Cancellation& stop);

/// The condition that selects the rows in `wanted`, whose column has the quoted name `column`.
std::string RangeCondition(const std::string& column, const KeyRanges& wanted);

}  // namespace lakefeed::db::postgres
