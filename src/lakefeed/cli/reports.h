#pragma once

#include <string>

#include "lakefeed/core/batch.h"
#include "lakefeed/history/load.h"
#include "lakefeed/history/verify.h"

// Results as people read them.
namespace lakefeed::cli {

std::string Summary(const history::LoadResult& result);
std::string Summary(const history::VerifyResult& result);

/// An aligned table of the first `max_rows` rows, which says so if there are more.
Result<std::string> RowsAsTable(arrow::RecordBatchReader& rows, int64_t max_rows);

}  // namespace lakefeed::cli
