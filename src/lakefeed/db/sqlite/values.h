#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/core/batch.h"
#include "lakefeed/db/sqlite/database.h"

// SQLite lets any column hold any value, so each one is inspected and none is coerced.
namespace lakefeed::db::sqlite {

/// The types to try for a column with this declared type, best first.
std::vector<TypePtr> CandidateTypes(std::string_view declared);

/// Whether the declared type is a text type, or says nothing.
bool MayBeMeantAsText(std::string_view declared);

bool CanHoldValues(const arrow::DataType& type);

/// Whether `type` holds the current row's value exactly. If so, and there is a `builder`, the
/// value is appended to it.
Result<bool> ReadValue(const Statement& row, int column, const arrow::DataType& type,
                       arrow::ArrayBuilder* builder);

/// The current row's value for a message, such as "the text 'x'".
std::string DescribeValue(const Statement& row, int column);

}  // namespace lakefeed::db::sqlite
